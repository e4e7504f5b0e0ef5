/* The error convention: a status to return, and one message that names the cause. */
#pragma once

#include <easgd_status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ERROR_MESSAGE_SIZE = 1024 };

/* Starts zeroed. It keeps the first failure, so a run of calls can be checked once at its end. */
typedef struct error {
    easgd_status status;
    char message[ERROR_MESSAGE_SIZE];
} error;

/* Records a failure unless one is there already, and returns the recorded status. Control characters in
 * the message become '?', so that it is one line whatever a file held. */
easgd_status fail(error *err, easgd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool failed(const error *err) { return err->status != EASGD_OK; }
