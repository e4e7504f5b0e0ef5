/* The inside of a dataset, for the files of this folder that deliver its rows. */
#pragma once

#include "data/codes/row_form.h"
#include "data/holdout.h"
#include "data/statistics.h"
#include "dataset/resident.h"

/* This rank's place among the hosts, where each has files of its own. */
typedef struct host_place {
    bool local;          /* if not, the rest is unused */
    int first_rank;      /* of this host, which it is known by */
    int worker, workers; /* among this host's */
    int part, parts;     /* among this host's ranks that are present */
    int present_ranks;
    int64_t present_rows, all_rows; /* in the files of the hosts that have a rank present, and of all */
} host_place;

/* What the training rows and the held-out rows share. */
typedef struct row_store {
    dataset_index files;
    host_place hosts;
    resident_rows resident; /* zeroed if the rows are streamed */
    row_form form;          /* in which they are delivered */
} row_store;

typedef struct drawn_sample {
    struct drawn_sample *earlier;
    size_t wanted, count;
    int64_t *rows;
    row_buffer copy; /* of streamed rows */
    row_block block;
    recoded_rows recoded; /* once it has been delivered */
} drawn_sample;

typedef struct dataset dataset;
struct dataset {
    row_store *store;
    int64_t rows;           /* of all hosts */
    row_subset subset;      /* of this host's files */
    row_subset unvalidated; /* the rows that --holdout left, where some of them are set aside to stop on */
    dataset *held_out, *stopping;
    statistics facts;
    drawn_sample *samples;
};

/* Collective. Of a count that the ranks of a host have in common; the count itself unless host-local. */
int64_t dataset_sum_over_hosts(const comm *world, const dataset *data, int64_t own);

static inline size_t row_store_row_bytes(const row_store *store)
{
    return row_form_bytes(&store->form, store->files.type, dataset_index_row_bytes(&store->files));
}

/* The most rows that a sample may copy. */
size_t dataset_largest_copy(const dataset *data);

/* These put a sample first in the dataset's list, or give NULL: one with room for so many row numbers, and
 * one that is drawn from this host's rows. */
drawn_sample *dataset_new_sample(dataset *data, size_t count, error *err);
drawn_sample *dataset_draw_sample(dataset *data, size_t wanted, error *err);
void dataset_free_last_sample(dataset *data);

/* Makes a sample of the rows in its copy, in random order. */
void dataset_shuffle_copy(drawn_sample *sample);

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
