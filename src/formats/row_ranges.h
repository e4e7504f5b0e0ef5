/* Lists of runs of rows. */
#pragma once

#include "base/error.h"
#include <stdint.h>

/* Starts zeroed; free its items. */
typedef struct row_ranges {
    struct row_range {
        int64_t first, end;
    } * items;
    size_t count, capacity;
} row_ranges;

/* Appends a range, unless it is empty. */
void row_ranges_add(row_ranges *ranges, int64_t first, int64_t end, error *err);

/* The rows below `rows` that are in none of the ranges, which may overlap. The result is sorted and apart. */
row_ranges row_ranges_invert(const row_ranges *ranges, int64_t rows, error *err);

/* How many of the ranges have a row from `first` up to `end`. */
size_t row_ranges_touching(const row_ranges *ranges, int64_t first, int64_t end);

int64_t row_ranges_rows(const row_ranges *ranges);
