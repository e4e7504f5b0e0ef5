/* The center: a vector on rank 0, cut into stripes that each have a lock, so that workers overlap. */
#pragma once

#include "comm/comm.h"

typedef struct striped_window striped_window;

/* A part of the center, while its lock is held. */
typedef struct stripe {
    size_t first, count;
    void *values;
    int64_t *version; /* a number of the callers' that is kept with the values; it starts at 0 */
} stripe;

typedef void stripe_fn(void *context, const stripe *part);

/* Collective, and agrees on err. Starts as rank 0's `start`. With `shared`, all ranks must be on one host;
 * without it, access is by lock, Get and Put, and rank 0 must keep calling comm_progress. */
easgd_status striped_window_create(const comm *world, element_type type, size_t n, bool shared,
                                   const void *start, striped_window **out, error *err);

/* Lets `change` read and write each stripe once, in any order. */
void striped_window_change(striped_window *vector, stripe_fn *change, void *context);

/* Copies the center, each stripe as it was at one moment. */
void striped_window_read(striped_window *vector, void *out);

/* Collective. NULL is allowed. */
void striped_window_free(striped_window *vector);
