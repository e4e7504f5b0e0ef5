/* Files of any readable format, opened as one numbered set of rows under one schema. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "data/schema.h"
#include "data/statistics.h"
#include "options/settings.h"

typedef enum data_use {
    USE_TRAINING,   /* needs labels; applies --holdout and --labels; resident if it fits */
    USE_VALIDATION, /* needs labels and a known schema; resident if it fits */
    USE_PREDICTION, /* needs a known schema; never resident, and without statistics. A block's labels are
                       NULL if the files have none, and all NaN in a row that lacks any */
    USE_COPYING,    /* labels are optional; never resident, and without statistics */
    USE_DESCRIBING, /* the same, but with statistics, and with the rows that have no label */
} data_use;

typedef struct data_request {
    const text_list *paths;  /* files and folders */
    const settings *options; /* those of data.def and the seed */
    data_use use;
    const schema *known; /* NULL to decide a schema from these files; it is copied */
    label_kind labels;   /* what they must be, without a known schema; --label-kind overrides AUTOMATIC */
    /* Optional, for training: how many of so many rows to set aside to stop on. */
    int64_t (*stopping_rows)(const settings *options, const schema *data_schema, int64_t rows);
    const logger *logs; /* hears what was decided; must outlive the dataset */
    bool schema_only;   /* the options are for other files, so these may lack what --weights names */
    /* Without a known schema, which settles both. With the first, a table's categories come as codes;
     * otherwise as indicator features, in sparse rows if they are many. Under --legacy-reading, and from
     * shards that hold them so, they are dense indicators. The second keeps all that may identify a user or
     * an item, pools no level, and takes a label of over two numbers for a target. */
    bool coded, identifiers;
} data_request;

typedef struct dataset dataset;

/* Collective, and agrees on err. Only dataset_fold is collective too, so afterwards each rank may
 * use the dataset by itself, resident or not. A dataset has at least one row. */
easgd_status dataset_open(const comm *world, const data_request *request, dataset **out, error *err);

/* NULL is allowed. */
void dataset_close(dataset *data);

/* The rows that --holdout set aside, or NULL. They belong to `data`, and have no statistics. */
dataset *dataset_held_out(dataset *data);

/* Likewise, those that the request's stopping_rows set aside from the rest. */
dataset *dataset_stopping(dataset *data);

/* Collective. Splits a dataset that has no rows to stop on: `held` is one of `folds` equal parts, and `rest`
 * the others. Both borrow its rows and its statistics, and are closed with dataset_close_fold, which allows
 * NULL. */
void dataset_fold(const comm *world, dataset *data, int folds, int fold, uint64_t seed, dataset **rest,
                  dataset **held, error *err);
void dataset_close_fold(dataset *data);

/* Its layout is that of every block: under a known schema too, it is weighted only if these files are. */
const schema *dataset_schema(const dataset *data);
const statistics *dataset_statistics(const dataset *data);
int64_t dataset_rows(const dataset *data);
bool dataset_has_labels(const dataset *data);

/* The values that its files store, at most. */
int64_t dataset_entries(const dataset *data);

/* Of the values in every block that it delivers. Datasets under one schema may differ in this. */
element_type dataset_type(const dataset *data);

/* Whether all rows are in memory; if not, they are read as they are needed. */
bool dataset_resident(const dataset *data);

/* Up to `wanted` rows from all over the data, fewer if memory is capped, in random order, so that any part of
 * them is a fair sample too. The same on every rank, and valid until the dataset is closed. */
easgd_status dataset_sample(dataset *data, size_t wanted, batch *out, error *err);

/* Gets each batch of a visit, which is valid during the call; `first` is the number of its first row. */
typedef easgd_status batch_visitor(void *self, const batch *rows, int64_t first, error *err);

/* Visits, in order and at most `most` at a time, the rows from rows x part / parts up to those of the next
 * part. It stops at the first failure. It may run on any thread, beside a loader. */
easgd_status dataset_visit(dataset *data, int64_t part, int64_t parts, size_t most, batch_visitor *visit,
                           void *self, error *err);
