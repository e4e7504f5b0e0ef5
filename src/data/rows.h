/* Rows of numbers in memory, dense or sparse: what readers deliver and models consume. */
#pragma once

#include "base/element.h"
#include <stdint.h>

/* A view; whoever made it owns the memory. All values are finite, and none is scaled. */
typedef struct row_block {
    size_t count, width;
    element_type type;      /* of values: ELEMENT_U8 (dense only), ELEMENT_F32 or ELEMENT_F64 */
    const void *values;     /* dense: count x width; sparse: one per entry */
    const int64_t *starts;  /* sparse: row i has entries starts[i] to starts[i + 1] - 1; NULL if dense */
    const int32_t *columns; /* sparse: one per entry, rising within a row */
    const double *labels;   /* count class numbers (0, 1, ...) or targets; NULL without labels */
} row_block;

/* The place of a row's first value. The row may be `count`, for the end of the last. */
static inline size_t row_block_start(const row_block *block, size_t row)
{
    return block->starts ? (size_t)block->starts[row] : row * block->width;
}

/* Some rows of a block. */
typedef struct batch {
    const row_block *block;
    const int64_t *rows; /* count row numbers within the block */
    size_t count;
} batch;

/* Standardising, which a model applies as it reads a row: feature j enters as (value - shift[j]) * factor[j],
 * and a regression target as (target - label_shift) * label_factor. */
typedef struct scaling {
    const double *shift;  /* NULL for zeros, as it always is for sparse rows */
    const double *factor; /* NULL for ones */
    double label_shift, label_factor;
} scaling;
