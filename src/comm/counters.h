/* Whole numbers on rank 0, starting at zero, that any rank changes atomically without rank 0 taking part. */
#pragma once

#include "comm/comm.h"

typedef struct counters counters;

/* Collective, and agrees on err. With `shared`, all ranks must be on one host; without it, rank 0 must keep
 * calling comm_progress. */
easgd_status counters_create(const comm *world, size_t count, bool shared, counters **out, error *err);

/* Returns the value before the addition. Adding zero reads. */
int64_t counters_add(counters *all, size_t index, int64_t amount);

/* counters_add on the first `count` counters, in one round trip; each is atomic by itself. */
void counters_add_each(counters *all, size_t count, const int64_t *amounts, int64_t *before);

/* Sets counters that no other rank changes. For shared counters alone. */
void counters_store(counters *all, size_t first, size_t count, const int64_t *values);

/* Collective. NULL is allowed. */
void counters_free(counters *all);
