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

typedef struct striped_config {
    element_type type;
    size_t size;
    size_t stripe_length; /* from striped_window_length; 0 to suit the number of ranks */
    bool shared;          /* all ranks are on one host; otherwise access is by lock, Get and Put */
    int name;             /* of this rank, as the holder of a lock */
} striped_config;

/* For a vector that is to have about so many stripes. */
size_t striped_window_length(size_t size, size_t stripes);

/* Collective, and agrees on err; NULL after a failure. It starts as zeros. Unless it is shared, rank 0 must
 * keep calling comm_progress. */
striped_window *striped_window_create(const comm *world, const striped_config *config, error *err);

/* Lets `change` read and write each stripe once, in any order; or one of a shared window. The lock of a
 * shared stripe is taken over from a rank that has held it for a second. */
void striped_window_change(striped_window *vector, stripe_fn *change, void *context);
void striped_window_change_one(striped_window *vector, size_t index, stripe_fn *change, void *context);

/* The name of the last rank from which this one took over a lock, or -1. */
int striped_window_last_victim(const striped_window *vector);

/* Sets all values, and the versions to 0. */
void striped_window_write(striped_window *vector, const void *values);

/* Copies the center, each stripe as it was at one moment. */
void striped_window_read(striped_window *vector, void *out);

/* Collective. NULL is allowed. */
void striped_window_free(striped_window *vector);
