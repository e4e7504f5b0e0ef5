/* A growing table of numbers with named columns: the form of every trace. */
#pragma once

#include "base/error.h"

typedef struct series_column {
    const char *name, *units;
    bool whole; /* stored in files as integers */
} series_column;

/* Start one as (series){.columns = table, .width = COUNT_OF(table)}. NaN means "does not apply". */
typedef struct series {
    const series_column *columns;
    size_t width, count, capacity;
    double *values; /* count x width */
} series;

easgd_status series_append(series *table, const double *row, error *err);

static inline double *series_row(const series *table, size_t row)
{
    return table->values + row * table->width;
}

/* Drops the rows and keeps the columns. */
void series_free(series *table);
