/* The inside of an update: its rule and its state. */
#pragma once

#include "kernel/panels.h"
#include "kernel/update.h"
#include "kernel/variant.h"

/* A constant of zero is one that the rule does not have. */
typedef struct rule_constants {
    double momentum, beta1, beta2, epsilon, weight_decay;
} rule_constants;

/* Parameters that a step handed over while its gradient was being held back for clipping. */
typedef struct held_range {
    size_t first;
    uint32_t count;
    bool penalised;
} held_range;

/* The penalty that update_penalise_later has put off. */
typedef struct lazy_decay {
    size_t first, count;
    double learning_rate_sum; /* sum over the steps that put it off */
    size_t updated;           /* values that those steps updated */
} lazy_decay;

/* Each is defined in kernel/kernels/rule_NAME.c; kernel/rule_loops.h says how. */
typedef struct update_rule {
    rule_constants usual; /* PyTorch's defaults */
    bool has_m, has_v;    /* its state vectors: of past gradients, and of their squares */
    bool adaptive;        /* it moves each parameter by about the learning rate, whatever the gradient */
    bool accumulates;     /* and its steps shrink by themselves */
    bool corrects_bias;   /* for m and v having started at zero */
    bool additive;        /* the updates by the parts of a gradient add up to that by the whole */
    void (*range)(update *step, size_t first, size_t count, const void *gradient, bool penalised);
    void (*listed)(update *step, size_t first, size_t count, const int32_t *offsets, const void *values,
                   double multiplier);
    void (*flush)(update *step);

    /* For a rule that updates whole matrices, and the other parameters by `range`; otherwise NULL. */
    bool (*takes)(const panel_matrix *weights);
    size_t (*factor_count)(const panel_matrix *weights); /* values of state beside m and v; may be NULL */
    void (*matrix)(update *step, const panel_matrix *weights, void *factors);
} update_rule;

struct update {
    const update_rule *rule;
    element_type type;
    void *x, *m, *v; /* m and v are NULL where the rule has none */
    rule_constants constants;
    double learning_rate, l2;
    double m_correction, root_v_correction; /* m' = m m_correction; sqrt(v') = sqrt(v) root_v_correction */
    bool wrote_bad;                         /* something not finite */
    lazy_decay lazy;
    int64_t number; /* of this update, from 0 */

    /* The matrices that the rule takes whole. Their gradients wait in `whole`, laid out like the parameters.
     */
    panel_matrix *matrices;
    size_t matrix_count;
    void *whole, *factors, *scratch;

    /* With clipping, pieces wait here, end to end, until the norm is known. Otherwise NULL. */
    void *held;
    held_range *held_ranges;
    size_t held_count, range_count;
};

/* An update that only adds each piece to `gradient`, which is laid out like the parameters. */
update update_collector(element_type type, void *gradient);

/* Applies the held pieces, shortened together to the norm `longest` if they exceed it. */
void update_release(update *step, double longest);

/* Applies the penalty that was put off. */
void update_flush(update *step);

/* Applies the gradients that wait in `whole`. */
void update_matrices(update *step);

/* Matrices of scratch space that a rule may use, and the values in each for these weights. */
enum { SCRATCH_MATRICES = 6, LONGEST_FACTOR_SIDE = 1024 };

static inline size_t scratch_matrix_size(const panel_matrix *weights)
{
    size_t sides[2] = {weights->padded_inputs + weights->line, weights->padded_outputs + weights->line};
    size_t shorter = sides[sides[1] < sides[0]], longer = sides[sides[1] >= sides[0]];
    return longer * (longer <= LONGEST_FACTOR_SIDE + weights->line ? longer : shorter);
}
