/* Predictions as HDF5 or NumPy files. */
#pragma once

#include "base/file.h"
#include "data/schema.h"

typedef enum prediction_format { PREDICTIONS_CSV, PREDICTIONS_HDF5, PREDICTIONS_NPY } prediction_format;

/* By the ending of the name. That of a format which cannot be written is refused. */
prediction_format prediction_format_of(const char *path, error *err);

/* `records` has, from its start, doubles for each row: the target; or the class number and the probability of
 * each class. */
easgd_status prediction_file_write(prediction_format kind, const schema *data_schema, FILE *records,
                                   int64_t rows, const temporary_file *out, error *err);
