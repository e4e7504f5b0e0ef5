/* Predictions as CSV. A failed write shows in the stream's error flag. */
#pragma once

#include "data/schema.h"
#include <stdio.h>

/* The column `prediction`, or `prediction_NAME` for each of several targets, and a column `probability_NAME`
 * for each class. */
easgd_status prediction_table_header(FILE *stream, const schema *columns, error *err);

void prediction_table_targets(FILE *stream, size_t count, const double *predictions);

/* The probabilities get seven significant digits. */
void prediction_table_class(FILE *stream, const schema *columns, size_t prediction,
                            const double *probabilities);
