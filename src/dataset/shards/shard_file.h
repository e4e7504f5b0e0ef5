/* Writing one shard. */
#pragma once

#include "base/background_sync.h"
#include "base/error.h"
#include "base/logger.h"
#include "data/codes/row_packing.h"

/* A float64 dataset that goes into every shard beside the rows, such as the truth of a generated problem. */
typedef struct shard_extra {
    const char *path;     /* groups on the way are made */
    size_t rows, columns; /* no columns for a vector */
    const double *values;
} shard_extra;

typedef struct shard_spec {
    const char *path; /* a folder; or one file, if it ends in .h5 or .hdf5 */
    bool force;       /* replace that file, or the shards in that folder */
    int64_t rows;
    int64_t shards; /* 0 to choose by the size */
    size_t width;
    bool sparse;
    int64_t entries;            /* of sparse rows, roughly: only to choose the number of shards */
    element_type type;          /* of /x, and of the blocks that `produce` gives */
    row_axes axes;              /* optional: those that a dense /x is to have after its rows */
    const row_packing *packing; /* optional: /x and those blocks have its records instead */
    bool labelled;
    label_layout layout;
    element_type label_type;    /* of /y */
    const double *class_values; /* optional: what /y holds for each class, in place of its number */
    json_t *schema;             /* optional */
    const char *schema_text;    /* which shards_write makes of it */
    const shard_extra *extras;
    size_t extra_count;

    /* Gives from 1 to `most` rows, starting at row `first`, valid until the next call. A rank asks for one
     * run of rows, in order, which ends before row `end`. */
    easgd_status (*produce)(void *self, int64_t first, size_t most, int64_t end, batch *out, error *err);
    void *self;
    const logger *logs;
} shard_spec;

/* Writes the spec's rows from `first` up to `end` to a new file, and leaves it to `syncs`. This rank's rows
 * run from `run_first` up to `run_end`. */
easgd_status shard_file_write(const char *path, const shard_spec *spec, int64_t first, int64_t end,
                              int64_t run_first, int64_t run_end, background_sync *syncs, error *err);

/* The size of a row in a shard, roughly. A packed column counts as float64, which is a measure of the work.
 */
size_t shard_row_bytes(const shard_spec *spec);
