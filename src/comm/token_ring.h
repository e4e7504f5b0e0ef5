/* Turns that go round a group in the order of its ranks, starting with rank 0. */
#pragma once

#include "comm/window.h"

typedef struct baton {
    comm group;
    window signals; /* on one host, a semaphore for each rank; otherwise the baton is a message */
    bool held;
} baton;

/* Collective, and agrees on err. */
easgd_status baton_create(const comm *group, bool shared, baton *out, error *err);

/* Waits for this rank's turn. */
void baton_take(baton *turn);
void baton_pass(baton *turn);

/* Collective, once every rank has had as many turns as the others. A zeroed one is allowed. */
void baton_free(baton *turn);
