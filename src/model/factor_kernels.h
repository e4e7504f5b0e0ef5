/* The loops of a factorisation machine. */
#pragma once

#include "data/rows.h"
#include "kernel/update.h"
#include "kernel/variant.h"

/* How a step treats one feature. Each entry adds charge x parameter to its row's gradient, and the gradient
 * is then multiplied by the pace. A feature whose vector has no pace starts at zero, and so stays there. */
typedef struct factor_pace {
    float vector_pace, vector_charge, bias_pace, bias_charge;
} factor_pace;

/* A category's value that is none of its codes counts as the last one. */
static inline size_t factors_code(double value, size_t codes)
{
    return value >= 0 && value < (double)(int64_t)codes ? (size_t)(int64_t)value : codes - 1;
}

/* One value of a dense row. A number enters as (value - shift) x factor. */
typedef struct factor_input {
    size_t first, codes; /* its first feature; no codes for a number */
    double shift, factor;
} factor_input;

/* Each void pointer is of the parameters' type. */
typedef struct factor_work {
    size_t rank, features;
    bool pairs;                   /* a row is two categories and nothing else */
    factor_input *columns;        /* NULL for sparse rows... */
    const double *sparse_factors; /* ...which may have these */
    factor_pace *paces;           /* NULL unless the model steps */
    double curvature;             /* see factor_steps */

    /* The rows in hand, as entries. Row i has those from starts[i] up to starts[i + 1]. */
    size_t count, *starts;
    uint32_t *entry_features;
    void *entry_values;

    void *scores; /* of each row; after the loss, its derivatives */
    void *sums;   /* rows x rank: the sum of x_j v_j */

    /* What a step read for each entry, since x may change before the step's second half. */
    void *seen_vectors, *seen_biases;
    uint32_t *first_entries; /* for each feature, 1 + its first entry in the batch; all zero between steps */
} factor_work;

typedef struct factor_kernels {
    /* Takes the rows in hand, and starts fetching their parameters. */
    void (*gather)(factor_work *work, const batch *rows, const void *x);
    void (*score)(const factor_work *work, const void *x);
    void (*score_for_step)(const factor_work *work, const void *x);
    void (*apply_gradient)(const factor_work *work, update *step);
} factor_kernels;

DECLARE_VARIANTS(factor_kernels, factor_loops);
