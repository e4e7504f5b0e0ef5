/* A matrix of weights within the parameters. The layout follows from the sizes and the precision alone, since
 * ranks on different processors share one center. Padding is zero, and training keeps it so. */
#pragma once

#include <stddef.h>

enum { LINE_BYTES = 64, PANEL_LINES = 8, WIDEST_PANEL_LINES = 11 };

typedef struct panel_matrix {
    size_t inputs, outputs;
    size_t padded_inputs, padded_outputs; /* to whole cache lines */
    size_t first, count;                  /* its place in the parameters, on cache lines */

    /* The outputs are split into this many panels, each an inputs x width matrix that a product reads front
     * to back. 0 if they do not fill a cache line: then the weights are one outputs x padded_inputs matrix.
     */
    size_t panels;
    size_t line; /* values in a cache line */
} panel_matrix;

/* Some columns of a matrix, a whole number of cache lines. */
typedef struct panel {
    size_t first, width;
} panel;

static inline size_t round_up(size_t count, size_t multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}

/* An odd number of cache lines, so that a column spreads over the whole cache. */
static inline size_t spread_stride(size_t columns, size_t line)
{
    return ((columns + line - 1) / line | 1) * line;
}

/* How many panels `columns` are best split into. */
static inline size_t panel_count(size_t columns, size_t line)
{
    size_t lines = columns / line;
    return lines < PANEL_LINES ? 1 : (lines + PANEL_LINES / 2) / PANEL_LINES;
}

static inline panel panel_at(size_t columns, size_t line, size_t count, size_t index)
{
    size_t lines = columns / line, first = lines * index / count, end = lines * (index + 1) / count;
    return (panel){.first = first * line, .width = (end - first) * line};
}

static inline panel matrix_panel(const panel_matrix *weights, size_t index)
{
    return panel_at(weights->padded_outputs, weights->line, weights->panels, index);
}

/* The place of a panel's first weight from this input. */
static inline size_t panel_place(const panel_matrix *weights, panel columns, size_t input)
{
    return weights->first + weights->inputs * columns.first + input * columns.width;
}
