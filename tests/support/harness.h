/* The main function of every C test, and what tests share. A test file defines add_tests. */
#pragma once

#include "comm/comm.h"
#include <check.h>

#undef fail /* Check's old macro would hide ours */

void add_tests(TCase *tests);

/* All ranks under mpirun, where tests run unforked and in step; otherwise this process alone. */
const comm *test_world(void);

/* A path in a folder that all ranks share and that is removed at the end. Valid until then. */
const char *test_path(const char *name);

/* As `allocate`, but fails the test if memory is short. */
void *test_zeros(size_t count, size_t size);

#define assert_ok(err) ck_assert_msg((err).status == EASGD_OK, "%s", (err).message)

/* The call failed with this status and a message that holds these words. */
#define assert_failed(err, expected, words)                                                                  \
    ck_assert_msg((err).status == (expected) && strstr((err).message, words), "status %d: %s", (err).status, \
                  (err).message)
