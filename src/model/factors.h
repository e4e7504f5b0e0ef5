/* A factorisation machine (Rendle, 2010). Each feature j has a bias b_j and a vector v_j, and a row x scores
 *
 *     intercept + sum of b_j x_j + sum over pairs i < j of (v_i . v_j) x_i x_j
 *
 * A number is one feature. A category has a feature for each code, which is 1 in the rows of that code. So a
 * step costs its rows' entries, however many features there are. */
#pragma once

#include "model/factor_kernels.h"
#include "model/model.h"

struct factor_shape {
    size_t rank;     /* values in a vector; 0 leaves only the biases */
    size_t features; /* a number counts as one, and a category as its codes */
    size_t *codes;   /* for each value of a dense row, its codes, or 0 for a number; NULL for sparse rows */
};

/* What the steps need beyond the spec. */
typedef struct factor_steps {
    const factor_pace *paces; /* for each feature and then the intercept; copied */
    size_t longest_row;       /* in entries */
    double start_deviation;   /* of the values of the vectors */
    double curvature; /* of a row's loss in its score, for SGD to shorten steps that overshoot; or 0 */
} factor_steps;

/* Appends the vectors, the biases and the intercept. Memory has the same order. */
void factors_list_parameters(const factor_shape *shape_of, parameter_table *table);

static inline void factors_set_intercept(const model *machine, double value, void *x)
{
    scalar_set(machine->spec.type, x, machine->size - 1, value);
}

/* For a spec with `factors` and one output. `steps` is NULL for a model that only scores. The optimizer's L2
 * does not apply. */
easgd_status factors_create(const model_spec *spec, const factor_steps *steps, model **out, error *err);
