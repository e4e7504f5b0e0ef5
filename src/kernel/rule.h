/* The inside of an update: the formulas, and the kernels that apply them. */
#pragma once

#include "kernel/update.h"
#include "kernel/variant.h"

/* With g the gradient, L2 term included, and m and v the state. Weight decay first sets x -= learning rate
 * decay x. */
typedef enum rule_kind {
    RULE_SGD,      /* x -= learning rate g */
    RULE_MOMENTUM, /* m = beta1 m + g;  x -= learning rate m */
    RULE_NESTEROV, /* m = beta1 m + g;  x -= learning rate (g + beta1 m) */
    RULE_ADAM,    /* m += (1 - beta1)(g - m);  v += (1 - beta2)(g^2 - v);  x -= learning rate m' / (sqrt(v') +
                     epsilon) */
    RULE_RMSPROP, /* v += (1 - beta2)(g^2 - v);  x -= learning rate g / (sqrt(v) + epsilon) */
    RULE_ADAGRAD, /* v += g^2;  x -= learning rate g / (sqrt(v) + epsilon) */
    RULE_COUNT
} rule_kind;

/* Parameters that a step handed over while its gradient was being held back for clipping. */
typedef struct held_range {
    size_t first;
    uint32_t count;
    bool penalised;
} held_range;

/* The penalty that update_penalise_later has put off. */
typedef struct lazy_decay {
    size_t first, count;
    double learning_rate_sum; /* sum over the steps that owe it */
    size_t updated;           /* values that those steps updated */
} lazy_decay;

typedef struct rule_kernels {
    void (*range)(update *step, size_t first, size_t count, const void *gradient, bool penalised);
    void (*listed)(update *step, size_t first, size_t count, const int32_t *offsets, const void *values,
                   double multiplier);
    void (*pay)(update *step);
} rule_kernels;

typedef struct rule_table {
    rule_kernels of[RULE_COUNT];
} rule_table;

DECLARE_VARIANTS(rule_table, rules);

struct update {
    const rule_kernels *kernels;
    rule_kind kind;
    element_type type;
    void *x, *m, *v; /* m and v are NULL where the rule has none */
    double learning_rate, beta1, beta2, epsilon, l2, decay;
    double m_correction, root_v_correction; /* m' = m m_correction; sqrt(v') = sqrt(v) root_v_correction */
    bool wrote_bad;                         /* something not finite */
    lazy_decay lazy;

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
