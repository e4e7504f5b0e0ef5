/* The loops of an update rule. Its file, kernel/kernels/rule_NAME.c, says which state vectors it keeps with
 * RULE_HAS_M and RULE_HAS_V, includes this, and defines `direction` and an update_rule. */
#pragma once

#include "base/memory.h"
#include "kernel/rule.h"
#include "kernel/simd.h"

typedef struct real_constants {
    real learning_rate, momentum, rest1, rest2; /* the last two are 1 - beta1 and 1 - beta2 */
    real epsilon, l2, shrink, root_v_correction;
} real_constants;

/* The formula: advances the state by the gradient g, L2 term included, and returns d for x -= learning_rate
 * d. Weight decay has already set x -= learning_rate weight_decay x. */
INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v);

#define RULE_LOOPS                                                                                           \
    .has_m = RULE_HAS_M, .has_v = RULE_HAS_V, .range = apply_range, .listed = apply_listed,                  \
    .flush = apply_lazy_decay

INLINE real_constants constants_of(const update *step, bool penalised)
{
    const rule_constants *given = &step->constants;
    return (real_constants){.learning_rate = (real)(step->learning_rate * step->m_correction),
                            .momentum = (real)given->momentum,
                            .rest1 = (real)(1 - given->beta1),
                            .rest2 = (real)(1 - given->beta2),
                            .epsilon = (real)given->epsilon,
                            .l2 = penalised ? (real)step->l2 : 0,
                            .shrink = penalised ? (real)(1 - step->learning_rate * given->weight_decay) : 1,
                            .root_v_correction = (real)step->root_v_correction};
}

INLINE vector divisor(const real_constants *c, vector v)
{
    return square_root(v) * c->root_v_correction + c->epsilon;
}

/* A value that only decays, like the momentum of a dead unit, would end among the subnormal numbers and stay
 * there. Many processors are a hundred times slower on those. */
INLINE vector flush_to_zero(vector value)
{
    return keep(~(magnitude(value) < BY_PRECISION(0x1p-116F, 0x1p-1012)), value);
}

/* Updates `lanes` parameters from place i on. Returns not_finite of what it wrote. */
INLINE lane_bits apply(bool penalised, const real_constants *c, vector g, size_t i, size_t lanes, real *xs,
                       real *ms, real *vs)
{
    vector x = load_first(xs + i, lanes), m = {0}, v = {0};
    if (penalised) {
        g += c->l2 * x;
        x = flush_to_zero(x * c->shrink);
    }
    if (RULE_HAS_M)
        m = load_first(ms + i, lanes);
    if (RULE_HAS_V)
        v = load_first(vs + i, lanes);
    x -= c->learning_rate * direction(c, g, &m, &v);
    if (RULE_HAS_M)
        store_first(ms + i, flush_to_zero(m), lanes);
    if (RULE_HAS_V)
        store_first(vs + i, v, lanes);
    store_first(xs + i, x, lanes);
    return RULE_HAS_V ? not_finite(x) | not_finite(v) : not_finite(x);
}

INLINE bool apply_all(bool penalised, real_constants c, size_t count, const real *gradient, real *x, real *m,
                      real *v)
{
    lane_bits bad = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        bad |= apply(penalised, &c, load(gradient + i), i, LANES, x, m, v);
    if (i < count)
        bad |= apply(penalised, &c, load_first(gradient + i, count - i), i, count - i, x, m, v);
    return any_lane(bad);
}

static inline void apply_range(update *step, size_t first, size_t count, const void *gradient, bool penalised)
{
    real *x = (real *)step->x + first;
    real *m = RULE_HAS_M ? (real *)step->m + first : NULL, *v = RULE_HAS_V ? (real *)step->v + first : NULL;
    if (penalised && (step->l2 > 0 || step->constants.weight_decay > 0))
        step->wrote_bad |= apply_all(true, constants_of(step, true), count, gradient, x, m, v);
    else
        step->wrote_bad |= apply_all(false, constants_of(step, false), count, gradient, x, m, v);
}

static inline void apply_listed(update *step, size_t first, size_t count, const int32_t *offsets,
                                const void *values, double multiplier)
{
    enum { STAGE = 128 };
    real *xs = step->x, *ms = step->m, *vs = step->v;
    (void)ms, (void)vs; /* a rule may have neither */
    for (size_t done = 0; done < count; done += STAGE) {
        _Alignas(64) real g[STAGE], x[STAGE], m[STAGE], v[STAGE];
        size_t staged = MIN(count - done, STAGE);
        for (size_t k = 0; k < staged; k++)
            g[k] = (real)multiplier * ((const real *)values)[done + k];
        for (size_t k = 0; k < staged; k++) {
            size_t i = first + (size_t)offsets[done + k];
            x[k] = xs[i];
            if (RULE_HAS_M)
                m[k] = ms[i];
            if (RULE_HAS_V)
                v[k] = vs[i];
        }
        step->wrote_bad |= apply_all(false, constants_of(step, false), staged, g, x, m, v);
        for (size_t k = 0; k < staged; k++) {
            size_t i = first + (size_t)offsets[done + k];
            xs[i] = x[k];
            if (RULE_HAS_M)
                ms[i] = m[k];
            if (RULE_HAS_V)
                vs[i] = v[k];
        }
    }
}

/* x /= 1 + learning_rate_sum (l2 gain + decay), where gain is how far the rule moves x for a unit of
 * gradient. This implicit step cannot overshoot, and rests exactly where the loss's gradient balances the
 * penalty's. */
static inline void apply_lazy_decay(update *step)
{
    const lazy_decay *lazy = &step->lazy;
    real_constants c = constants_of(step, true);
    double gain = 1 / (1 - step->constants.momentum);
    real penalty = (real)(lazy->learning_rate_sum * step->l2 * gain),
         decay = (real)(lazy->learning_rate_sum * step->constants.weight_decay);
    real *xs = step->x;
    for (size_t i = lazy->first, end = i + lazy->count; i < end; i += LANES) {
        size_t lanes = MIN(end - i, LANES);
        vector x = lanes == LANES ? load(xs + i) : load_first(xs + i, lanes), due = splat(penalty);
        if (RULE_HAS_V)
            due /= divisor(&c, load_first((const real *)step->v + i, lanes));
        x = flush_to_zero(x * (1 / (1 + decay + due)));
        if (lanes == LANES)
            store(xs + i, x);
        else
            store_first(xs + i, x, lanes);
    }
}
