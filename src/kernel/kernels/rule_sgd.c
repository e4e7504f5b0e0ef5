/* Stochastic gradient descent. */
#define RULE_HAS_M 0
#define RULE_HAS_V 0
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    (void)c, (void)m, (void)v;
    return g;
}

/* Plain SGD has too little arithmetic to repay gathering into vectors. */
static void listed_sgd(update *step, size_t first, size_t count, const int32_t *offsets, const void *values,
                       double multiplier)
{
    real *x = (real *)step->x + first, factor = (real)(-step->learning_rate * multiplier);
    bool bad = false;
    for (size_t k = 0; k < count; k++) {
        real moved = x[offsets[k]] + factor * ((const real *)values)[k];
        x[offsets[k]] = moved;
        bad |= !isfinite(moved);
    }
    step->wrote_bad |= bad;
}

const update_rule VARIANT(rule_sgd) = {
    .range = apply_range, .listed = listed_sgd, .flush = apply_lazy_decay, .additive = true};
