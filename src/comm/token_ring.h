/* Turns that go round a group in the order of its ranks, starting with rank 0. */
#pragma once

#include "comm/mpi_window.h"

typedef struct token_ring {
    comm group;
    mpi_window signals; /* on one host, a semaphore for each rank; otherwise the token is a message */
    bool held;
} token_ring;

/* Collective, and agrees on err. */
easgd_status token_ring_create(const comm *group, bool shared, token_ring *out, error *err);

/* Waits for this rank's turn. */
void token_ring_take(token_ring *turn);
void token_ring_pass(token_ring *turn);

/* Collective, once every rank has had as many turns as the others. A zeroed one is allowed. */
void token_ring_free(token_ring *turn);
