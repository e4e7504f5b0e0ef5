/* The center: a vector on rank 0, cut into stripes that each have a lock, so that workers overlap. */
#pragma once

#include "comm/comm.h"

typedef struct center_window center_window;

/* Gets `count` values of the center from index `first`, under their lock. */
typedef void stripe_fn(void *context, size_t first, size_t count, void *values);

/* Collective, and agrees on err. Starts as rank 0's `start`. With `shared`, all ranks must be on one host;
 * without it, access is by lock, Get and Put, and rank 0 must keep calling comm_progress. */
easgd_status center_create(const comm *world, element_type type, size_t n, bool shared, const void *start,
                           center_window **out, error *err);

/* Lets `change` read and write each stripe once, in any order. */
void center_change(center_window *center, stripe_fn *change, void *context);

/* Copies the center, each stripe as it was at one moment. */
void center_read(center_window *center, void *out);

/* Collective. NULL is allowed. */
void center_free(center_window *center);
