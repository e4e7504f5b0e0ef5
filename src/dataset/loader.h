/* Turns the positions that a worker was dealt into rows, from memory or read ahead from the files. */
#pragma once

#include "data/epoch_order.h"
#include "dataset/dataset.h"

typedef struct feed feed;

/* For batches of up to `most` rows. Refuses a batch that the memory cap cannot hold. Buffers and the reading
 * thread come with the first span, so a feed that is never used costs nothing. */
easgd_status feed_create(dataset *data, uint64_t seed, size_t most, feed **out, error *err);

/* Makes resident rows come in the order of deal_strings. Call it before the first step. */
void feed_in_strings(feed *rows);

/* For the objective's span_rows and expect. Zero for resident rows, which need no announcement. */
int64_t feed_span_rows(const feed *rows);
void feed_expect(feed *rows, const span *work);

/* The rows at the `count` positions of the span after its used ones, valid until the next call. Adds the time
 * spent waiting for the files to *read_seconds. */
easgd_status feed_take(feed *rows, const span *work, size_t count, batch *out, double *read_seconds,
                       error *err);

/* The rows that feed_take would give for the span's next step, if they are at hand; otherwise none. Call it
 * after feed_take, whose rows stay valid. */
batch feed_peek(feed *rows, const span *work, size_t count);

/* Before its dataset is closed. NULL is allowed. */
void feed_free(feed *rows);
