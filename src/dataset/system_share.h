/* One rank's rows of a linear system A x = b, exactly as the files have them. */
#pragma once

#include "data/row_buffer.h"
#include "dataset/dataset.h"

typedef struct system_share {
    row_block block;         /* float64, dense or sparse; its labels are b; it may have no rows */
    int64_t first_row, rows; /* where the block starts, and the rows of all ranks together */
    schema data_schema;      /* names the columns: see schema_feature_names */
    row_buffer storage;      /* behind the block, and this rank's to change */
} system_share;

/* Collective, and agrees on err. Rank r gets the rows from rows x r / size up to those of the next rank.
 * b is the vector in `rhs_path`, or the label if that is NULL. Nothing is filled in or left out: a missing
 * cell, text and a value that is not finite are refused. */
easgd_status system_share_read(const comm *world, const text_list *paths, const char *rhs_path,
                               const settings *options, const logger *logs, system_share *out, error *err);

/* A zeroed one is allowed. */
void system_share_free(system_share *share);

/* A new array with the one row or column of numbers in a file of any format; NULL, with err set, if the file
 * holds anything else. Of the HDF5 files with several vectors, it takes `solution`, `b`, `y` or `x`. */
double *vector_read(const char *path, size_t *count, error *err);
