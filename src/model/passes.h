/* What the files in model/kernels/ that make up a network's passes share. */
#pragma once

#include "base/memory.h"
#include "kernel/matrix.h"
#include "model/network.h"

#define activate_row VARIANT(activate_row)
#define deactivate_row VARIANT(deactivate_row)
#define augment_row VARIANT(augment_row)
#define sparse_first_layer VARIANT(sparse_first_layer)
#define sparse_first_gradient VARIANT(sparse_first_gradient)
#define dense_gradient VARIANT(dense_gradient)

/* A layer calls this on each row of its output while that is in cache. It adds the biases, unless they are
 * NULL, applies the activation if the layer has it, and masks the row for a layer that skips zeros. */
void activate_row(const network *net, layer *self, size_t row, const real *biases);

/* Takes a row of the layer's deltas back through its activation, if it has it. */
void deactivate_row(layer *self, size_t row);

/* The chunk's row as the step is to see it, in the type of its block: `source`, or a changed copy. */
const char *augment_row(const network *net, size_t row, const char *source);

/* The first layer on CSR rows: its sums without the biases, and the gradient of its weights. */
void sparse_first_layer(network *net, const real *x);
void sparse_first_gradient(network *net, update *step);

void dense_gradient(network *net, layer *self, update *step);

/* Whether a dense product of the chunk is large enough to repay rounding its factors. */
INLINE bool repays_rounding(const network *net, const panel_matrix *weights)
{
    return HAS_PAIRS && net->may_round && weights->panels && weights->inputs >= 2 * LINE &&
           net->chunk.count >= 16;
}

/* Room in net->paired for so many columns. */
INLINE activations paired_view(const network *net, size_t index, size_t columns)
{
    activations view = net->paired[index];
    view.stride = spread_stride(columns, LINE);
    return view;
}

/* Over so many values, of which the last vector may have fewer than LANES. */
#define FOR_EACH_VECTOR(j, lanes, count)                                                                     \
    for (size_t j = 0, lanes; (lanes = MIN((count)-j, LANES)); j += lanes)

INLINE real *row_of(const activations *values, size_t row)
{
    return (real *)values->values + row * values->stride;
}

/* Between the words that mask one row. */
INLINE size_t mask_stride(const network *net) { return net->capacity + 1; }

/* The mask if a product with this many columns gains from it, else NULL. */
INLINE const uint64_t *useful_mask(const activations *values, size_t columns)
{
    return values->mask && product_cost(values->density, columns) < 1 ? values->mask : NULL;
}

/* A bit for each of the first MASK_BITS values, or of `count` in whole vectors, that is not zero. */
INLINE uint64_t mask_word(const real *from, size_t count)
{
    uint64_t bits = 0;
    if (count >= MASK_BITS) {
        UNROLL
        for (size_t j = 0; j < MASK_BITS; j += LANES)
            bits |= nonzero_lanes(load(from + j)) << j;
    } else {
        for (size_t j = 0; j < count; j += LANES)
            bits |= nonzero_lanes(load(from + j)) << j;
    }
    return bits;
}

/* Masks the values of one row that are not zero, and counts them. */
INLINE size_t mask_row(const network *net, activations *values, size_t row, size_t columns)
{
    const real *from = row_of(values, row);
    uint64_t *word = values->mask + row;
    size_t nonzeros = 0;
    for (size_t first = 0; first < columns; first += MASK_BITS, word += mask_stride(net)) {
        *word = mask_word(from + first, columns - first);
        nonzeros += (size_t)__builtin_popcountll(*word);
    }
    return nonzeros;
}
