/* Rows of numbers in memory, dense or sparse: what readers deliver and models consume. */
#pragma once

#include "base/element.h"
#include <stdbool.h>
#include <stdint.h>

/* What a row has beside its features: a class number or targets, and then its weight if it has one. A zeroed
 * layout is one label and no weight. */
typedef struct label_layout {
    size_t targets; /* 0 stands for 1 */
    bool weighted;
} label_layout;

static inline size_t label_count(label_layout layout) { return layout.targets > 1 ? layout.targets : 1; }
static inline size_t label_width(label_layout layout) { return label_count(layout) + layout.weighted; }

/* A view; whoever made it owns the memory. All values are finite, and none is scaled. */
typedef struct row_block {
    size_t count, width;
    element_type type;      /* of values: ELEMENT_U8 (dense only), ELEMENT_F32 or ELEMENT_F64 */
    const void *values;     /* dense: count x width; sparse: one per entry */
    const int64_t *starts;  /* sparse: row i has entries starts[i] to starts[i + 1] - 1; NULL if dense */
    const int32_t *columns; /* sparse: one per entry, rising within a row */
    const double *labels;   /* count x label_width; classes are numbered from 0. NULL without labels */
    label_layout layout;
} row_block;

static inline const double *row_labels(const row_block *block, size_t row)
{
    return block->labels + row * label_width(block->layout);
}

static inline double row_weight(const row_block *block, size_t row)
{
    return block->layout.weighted ? row_labels(block, row)[label_count(block->layout)] : 1;
}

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

/* A batch without row numbers stands for the first rows of its block. */
static inline size_t batch_row(const batch *rows, size_t i) { return rows->rows ? (size_t)rows->rows[i] : i; }

/* Standardising, which a model applies as it reads a row: feature j enters as (value - shift[j]) * factor[j].
 */
typedef struct scaling {
    const double *shift;  /* NULL for zeros, as it always is for sparse rows */
    const double *factor; /* NULL for ones */
} scaling;
