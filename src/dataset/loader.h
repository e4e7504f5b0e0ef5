/* Turns the positions that a worker was given into rows, from memory or read ahead from the files. */
#pragma once

#include "data/epoch_order.h"
#include "dataset/dataset.h"

typedef struct loader loader;

/* For batches of up to `most` rows. Refuses a batch that the memory cap cannot hold. Buffers and the reading
 * thread come with the first span, so a loader that is never used costs nothing. */
easgd_status loader_create(dataset *data, uint64_t seed, size_t most, loader **out, error *err);

/* Makes resident rows come in the order of epoch_order_strings. Call it before the first step. */
void loader_in_strings(loader *rows);

/* For the objective's span_rows and expect. Zero for resident rows, which need no announcement. */
int64_t loader_span_rows(const loader *rows);
void loader_expect(loader *rows, const span *work);

/* The rows at the `count` positions of the span after its used ones, valid until the next call. Adds the time
 * spent waiting for the files to *read_seconds. */
easgd_status loader_take(loader *rows, const span *work, size_t count, batch *out, double *read_seconds,
                         error *err);

/* The rows that loader_take would give for the span's next step, if they are at hand; otherwise none. Call it
 * after loader_take, whose rows stay valid. */
batch loader_peek(loader *rows, const span *work, size_t count);

/* For a host-local dataset, in place of loader_take and loader_peek. The workers of a host take turns along a
 * line of positions over its rows, each by the number of its own step. */
easgd_status loader_take_own(loader *rows, int64_t step, size_t count, batch *out, double *read_seconds,
                             error *err);

/* Before its dataset is closed. NULL is allowed. */
void loader_free(loader *rows);
