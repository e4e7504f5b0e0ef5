/* Where a network's parameters lie in memory. The layout follows from the sizes and the precision alone,
 * since ranks on different processors share one center. Padding is zero, and training keeps it so. */
#pragma once

#include "model/model.h"

enum { LINE_BYTES = 64, PANEL_LINES = 8, WIDEST_PANEL_LINES = 11 };

typedef struct layer {
    size_t inputs, outputs;
    size_t padded_inputs, padded_outputs; /* to whole cache lines */
    size_t weights, weight_count, biases; /* places in the parameters, on cache lines */
    size_t stored_weights, stored_biases; /* and in the stored order */

    /* The outputs are split into this many panels, each an inputs x width matrix that a product reads front
     * to back. 0 if they do not fill a cache line: then the weights are one outputs x padded_inputs matrix.
     */
    size_t panels;
    size_t line; /* values in a cache line */
} layer;

/* Some columns of a matrix, a whole number of cache lines. */
typedef struct panel {
    size_t first, width;
} panel;

/* Fills hidden_count + 1 layers, and returns the number of parameters in memory. */
size_t layout_layers(const model_spec *spec, layer *layers);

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

static inline panel layer_panel(const layer *current, size_t index)
{
    return panel_at(current->padded_outputs, current->line, current->panels, index);
}

/* The place of a panel's first weight from this input. */
static inline size_t panel_place(const layer *current, panel columns, size_t input)
{
    return current->weights + current->inputs * columns.first + input * columns.width;
}

/* Each takes the layers of `self`, and is the operation of that name in model/model.h. */
void layout_initialise(const model *self, const layer *layers, uint64_t seed, void *x);
void layout_to_stored(const model *self, const layer *layers, const void *x, void *stored);
void layout_from_stored(const model *self, const layer *layers, const void *stored, void *x);
