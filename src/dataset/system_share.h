/* One rank's rows of a linear system A x = b, exactly as the files have them. */
#pragma once

#include "data/row_buffer.h"
#include "dataset/dataset.h"

typedef struct system_share {
    row_block block; /* float64, dense or sparse; its labels are each b, and a weight if there are any; it may
                        have no rows */
    int64_t first_row, rows; /* where the block starts, and the rows of all ranks together */
    schema data_schema;      /* names the columns: see schema_feature_names */
    row_buffer storage;      /* behind the block, and this rank's to change */
} system_share;

/* Collective, and agrees on err. Rank r gets the rows from rows x r / size up to those of the next rank.
 * b is in `rhs_path`, or the labels if that is NULL. Nothing is filled in or left out: a missing
 * cell, text and a value that is not finite are refused. */
easgd_status system_share_read(const comm *world, const text_list *paths, const char *rhs_path,
                               const settings *options, const logger *logs, system_share *out, error *err);

/* A zeroed one is allowed. */
void system_share_free(system_share *share);

/* A new array of rows x columns with the numbers in a file of any format; NULL, with err set, if the file
 * holds anything else. One row is taken for a column. Of an HDF5 file it takes `solution`, `b`, `y` or `x`,
 * and of a solve's export with standard errors, the solutions of that many sides. */
double *solution_read(const char *path, size_t sides, size_t *rows, size_t *columns, error *err);
