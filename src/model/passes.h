/* What the files in model/kernels/ that make up a network's passes share. */
#pragma once

#include "base/memory.h"
#include "kernel/matrix.h"
#include "model/network.h"

#define read_dense_rows VARIANT(read_dense_rows)
#define sparse_first_layer VARIANT(sparse_first_layer)
#define sparse_first_gradient VARIANT(sparse_first_gradient)
#define hand_over_gradient VARIANT(hand_over_gradient)

/* Standardises the chunk into signals[0]. */
void read_dense_rows(network *net);

/* The first layer on CSR rows: its sums without the biases, and the gradient of its weights. */
void sparse_first_layer(network *net, const real *x);
void sparse_first_gradient(network *net, update *step);

void hand_over_gradient(network *net, update *step);

INLINE real *row_of(const sheet *values, size_t row) { return (real *)values->values + row * values->stride; }

/* Between the words that mark one row. */
INLINE size_t marks_stride(const network *net) { return net->capacity + 1; }

/* The marks if a product with this many columns gains from them, else NULL. */
INLINE const uint64_t *useful_marks(const sheet *values, size_t columns)
{
    return product_cost(values->density, columns) < 1 ? values->marks : NULL;
}

/* Marks the values of one row that are not zero, and counts them. */
INLINE size_t mark_row(const network *net, sheet *values, size_t row, size_t columns)
{
    const real *from = row_of(values, row);
    uint64_t *word = values->marks + row;
    size_t marked = 0;
    for (size_t first = 0; first < columns; first += MARKS, word += marks_stride(net)) {
        uint64_t bits = 0;
        if (first + MARKS <= columns) {
            UNROLL
            for (size_t j = 0; j < MARKS; j += LANES)
                bits |= nonzero_lanes(load(from + first + j)) << j;
        } else {
            for (size_t j = 0; first + j < columns; j += LANES)
                bits |= nonzero_lanes(load(from + first + j)) << j;
        }
        *word = bits;
        marked += (size_t)__builtin_popcountll(bits);
    }
    return marked;
}
