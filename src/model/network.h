/* The inside of a network: the scratch space that its passes share. */
#pragma once

#include "model/layout.h"

/* A chunk's values at one depth, and which of them are not zero. */
typedef struct activations {
    void *values;   /* (capacity + 1) x stride; the row after the chunk's last is spare */
    size_t stride;  /* an odd number of cache lines, so that a column spreads over the whole cache */
    uint64_t *mask; /* for each 64 columns, a word for each of capacity + 1 rows */
    double density; /* the share of values that are not zero */
} activations;

/* Feature j enters as (value - shift[j]) * factor[j] + offset[j]. The offset restores what rounding the shift
 * lost. Rows of float64 use exact_shift and exact_factor instead, before they are rounded. */
typedef struct standardiser {
    void *shift, *factor, *offset;
    double *exact_shift, *exact_factor;
} standardiser;

/* Sorts the entries of a chunk of CSR rows by column, with no memory for each entry: a row waits in the list
 * of its next column. */
typedef struct column_queue {
    uint64_t *waiting; /* a bit for each column whose list has rows */
    int32_t *heads;    /* for each such column, its first row */
    int32_t *links;    /* for each row, the next in its list, or -1 */
    int64_t *cursors;  /* for each row, its next entry */
    int32_t *rows;     /* one column's rows... */
    void *weights;     /* ...and their values */
} column_queue;

typedef struct network {
    model base;
    const struct network_kernels *kernels;
    size_t layer_count;
    layer *layers;
    size_t capacity; /* rows in a chunk; a larger batch is taken in several */
    batch chunk;

    activations *inputs; /* inputs[l] enters layer l; the last holds the scores, and then their derivatives */
    activations
        *deltas; /* deltas[l] is the derivative by the outputs of layer l; the last is the last of inputs */
    double *labels;

    /* Centring would turn every zero of the input into a number. `folded` leaves out the shifts that are
     * small enough to be added later without cancellation: they are `centring`, one more row for the first
     * layer. */
    standardiser plain, folded;
    void *centring; /* NULL if no shift is left out */
    bool folding;   /* whether this chunk entered through `folded` */

    column_queue queue;
    void *tile, *strip;    /* pieces of a gradient, or of transposed weights */
    uint64_t *column_mask; /* a nonzero mask, transposed */
    void *gradient;        /* of a batch of several chunks */
    bool collected;        /* whether the last batch was one */
    int64_t *row_numbers;  /* the chunk's */

    void **owned; /* all the memory above */
    size_t owned_count, owned_capacity;
} network;

typedef struct network_kernels {
    /* From the chunk's rows to its scores. */
    void (*forward)(network *net, const void *x);
    /* From the derivatives of the scores to those of every layer's outputs. */
    void (*backward)(network *net, const void *x);
    /* From those to the gradient. */
    void (*apply_gradient)(network *net, update *step);
} network_kernels;

DECLARE_VARIANTS(network_kernels, network_passes);
