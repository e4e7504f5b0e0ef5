/* The inside of a dataset, for the files of this folder that deliver its rows. */
#pragma once

#include "data/holdout.h"
#include "data/statistics.h"
#include "dataset/resident.h"

/* What the training rows and the held-out rows share. */
typedef struct row_store {
    dataset_index files;
    resident_rows resident; /* zeroed if the rows are streamed */
} row_store;

typedef struct drawn_sample {
    struct drawn_sample *earlier;
    size_t wanted, count;
    int64_t *rows;
    row_buffer copy; /* of streamed rows */
    row_block block;
} drawn_sample;

typedef struct dataset dataset;
struct dataset {
    row_store *store;
    row_subset subset;
    row_subset unvalidated; /* the rows that --holdout left, where some of them are set aside to stop on */
    dataset *held_out, *stopping;
    statistics facts;
    drawn_sample *samples;
};

/* The dataset's rows in a chunk are those from this place up to that of the next chunk. */
static inline int64_t dataset_chunk_start(const dataset *data, size_t index)
{
    return subset_before(&data->subset, data->store->files.chunk_starts[index]);
}

/* Reads a chunk onto the end of a buffer, and writes where in that buffer the dataset's rows from `first` up
 * to `end` are. */
easgd_status dataset_read_chunk(dataset *data, size_t index, int64_t first, int64_t end, row_buffer *buffer,
                                int64_t *rows, error *err);

/* An order of chunks in which any run of places is spread evenly over the files: equal steps, modulo
 * their number, from a random start. */
typedef struct chunk_order {
    uint64_t count, start, stride;
} chunk_order;

chunk_order chunk_order_start(size_t count, uint64_t seed, uint64_t epoch);

static inline size_t chunk_order_at(const chunk_order *order, size_t place)
{
    return (size_t)((order->start + __extension__(unsigned __int128) order->stride * place) % order->count);
}

/* Puts row numbers in random order. */
void rows_shuffle(int64_t *rows, size_t count, uint64_t seed, uint64_t index);
