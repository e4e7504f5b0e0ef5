/* Rows that own their memory and grow. */
#pragma once

#include "base/error.h"
#include "data/rows.h"

/* Start one with its width, type, `sparse`, `labelled` and layout set, and the rest zeroed. */
typedef struct row_buffer {
    size_t width;
    element_type type;
    bool sparse, labelled;
    label_layout layout;
    size_t count, row_capacity, entry_capacity;
    void *values;
    int64_t *starts;
    int32_t *columns;
    double *labels;
} row_buffer;

static inline double *row_buffer_labels(const row_buffer *buffer, size_t row)
{
    return buffer->labels + row * label_width(buffer->layout);
}

/* Makes room for that many more rows and, if sparse, entries. */
easgd_status row_buffer_reserve(row_buffer *buffer, size_t rows, size_t entries, error *err);

/* Copies rows, which may be of another type, and dense or sparse. Dense ones have the buffer's width. A batch
 * without row numbers stands for the first rows of its block. A labelled buffer takes the labels that it has
 * room for, with NaN for any that the rows lack, and a weight of 1 if they have none. */
easgd_status row_buffer_append(row_buffer *buffer, const batch *rows, error *err);

/* Completes a sparse row whose `entries` values and columns were written in reserved room, in any order. It
 * sorts them, sums those of one column, and drops columns beyond the width. */
easgd_status row_buffer_end_row(row_buffer *buffer, size_t entries, error *err);

/* Shuffled rows are each a cache miss. Once a row's first lines are asked for, the processor fetches the
 * rest. */
static inline __attribute__((always_inline)) void row_block_prefetch(const row_block *block, size_t row)
{
    enum { CACHE_LINE = 64 };
    size_t start = row_block_start(block, row);
    const char *values = (const char *)block->values + start * element_size(block->type);
    __builtin_prefetch(values);
    __builtin_prefetch(values + CACHE_LINE);
    if (block->starts)
        __builtin_prefetch(block->columns + start);
    if (block->labels)
        __builtin_prefetch(row_labels(block, row));
}

row_block row_buffer_view(const row_buffer *buffer);

/* Drops the rows and their memory, and keeps what it was started with. */
void row_buffer_free(row_buffer *buffer);
