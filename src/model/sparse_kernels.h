/* The loops of the sparse models. In memory the weights are features x outputs, and the biases follow. */
#pragma once

#include "data/rows.h"
#include "kernel/update.h"
#include "kernel/variant.h"

/* Each void pointer is of the parameters' type. */
typedef struct sparse_work {
    size_t width, outputs;
    const void *traits; /* width x 2: each feature's factor and charge; NULL for 1 and 0 */
    void *scores;       /* rows x outputs; after the loss, its derivatives */

    /* A step fetches the rows of the next as it scores, and their features as it hands over. */
    batch upcoming;
    size_t fetched; /* of the rows being scored, the first so many were upcoming */

    /* For adding up a batch's gradient. `sums` and `met` are all zero between steps. */
    void *sums;       /* laid out like the parameters */
    bool *met;        /* width */
    int32_t *touched; /* width + 1 */
} sparse_work;

typedef struct sparse_kernels {
    void (*score)(const sparse_work *work, const batch *rows, const void *x);
    void (*apply_gradient)(const sparse_work *work, const batch *rows, update *step);
} sparse_kernels;

DECLARE_VARIANTS(sparse_kernels, sparse_loops);
