/* What the files in model/kernels/ that make up a network's passes share. */
#pragma once

#include "base/memory.h"
#include "kernel/matrix.h"
#include "model/network.h"

#define read_dense_rows VARIANT(read_dense_rows)
#define sparse_first_layer VARIANT(sparse_first_layer)
#define sparse_first_gradient VARIANT(sparse_first_gradient)
#define apply_network_gradient VARIANT(apply_network_gradient)

/* Standardises the chunk into inputs[0]. */
void read_dense_rows(network *net);

/* The first layer on CSR rows: its sums without the biases, and the gradient of its weights. */
void sparse_first_layer(network *net, const real *x);
void sparse_first_gradient(network *net, update *step);

void apply_network_gradient(network *net, update *step);

INLINE real *row_of(const activations *values, size_t row)
{
    return (real *)values->values + row * values->stride;
}

/* Between the words that mask one row. */
INLINE size_t mask_stride(const network *net) { return net->capacity + 1; }

/* The mask if a product with this many columns gains from it, else NULL. */
INLINE const uint64_t *useful_mask(const activations *values, size_t columns)
{
    return product_cost(values->density, columns) < 1 ? values->mask : NULL;
}

/* Masks the values of one row that are not zero, and counts them. */
INLINE size_t mask_row(const network *net, activations *values, size_t row, size_t columns)
{
    const real *from = row_of(values, row);
    uint64_t *word = values->mask + row;
    size_t nonzeros = 0;
    for (size_t first = 0; first < columns; first += MASK_BITS, word += mask_stride(net)) {
        uint64_t bits = 0;
        if (first + MASK_BITS <= columns) {
            UNROLL
            for (size_t j = 0; j < MASK_BITS; j += LANES)
                bits |= nonzero_lanes(load(from + first + j)) << j;
        } else {
            for (size_t j = 0; first + j < columns; j += LANES)
                bits |= nonzero_lanes(load(from + first + j)) << j;
        }
        *word = bits;
        nonzeros += (size_t)__builtin_popcountll(bits);
    }
    return nonzeros;
}
