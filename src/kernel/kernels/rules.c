/* The update rules of kernel/rule.h, each written once and specialised by the compiler. */
#include "kernel/rule.h"

#include "base/memory.h"
#include "kernel/simd.h"

typedef struct constants {
    real learning_rate, beta1, rest1, rest2, epsilon, l2, shrink, root_v_correction;
} constants;

INLINE bool has_m(rule_kind kind)
{
    return kind == RULE_MOMENTUM || kind == RULE_NESTEROV || kind == RULE_ADAM;
}
INLINE bool has_v(rule_kind kind)
{
    return kind == RULE_ADAM || kind == RULE_RMSPROP || kind == RULE_ADAGRAD;
}

INLINE constants constants_of(const update *step, bool penalised)
{
    return (constants){.learning_rate = (real)(step->learning_rate * step->m_correction),
                       .beta1 = (real)step->beta1,
                       .rest1 = (real)(1 - step->beta1),
                       .rest2 = (real)(1 - step->beta2),
                       .epsilon = (real)step->epsilon,
                       .l2 = penalised ? (real)step->l2 : 0,
                       .shrink = penalised ? (real)(1 - step->learning_rate * step->decay) : 1,
                       .root_v_correction = (real)step->root_v_correction};
}

/* A value that only decays, like the momentum of a dead unit, would end among the subnormal numbers and stay
 * there. Many processors are a hundred times slower on those. */
INLINE vector flush(vector value)
{
    return keep(~(magnitude(value) < BY_PRECISION(0x1p-116F, 0x1p-1012)), value);
}

/* Updates `lanes` parameters from place i on. Returns not_finite of what it wrote. */
INLINE lane_bits apply(rule_kind kind, bool penalised, const constants *c, vector g, size_t i, size_t lanes,
                       real *xs, real *ms, real *vs)
{
    vector x = load_first(xs + i, lanes), m = {0}, v = {0};
    if (penalised) {
        g += c->l2 * x;
        x = flush(x * c->shrink);
    }
    vector direction = g;
    if (has_m(kind)) {
        m = load_first(ms + i, lanes);
        m = kind == RULE_ADAM ? m + c->rest1 * (g - m) : c->beta1 * m + g;
        store_first(ms + i, flush(m), lanes);
        direction = kind == RULE_NESTEROV ? g + c->beta1 * m : m;
    }
    if (has_v(kind)) {
        v = load_first(vs + i, lanes);
        v = kind == RULE_ADAGRAD ? v + g * g : flush(v + c->rest2 * (g * g - v));
        store_first(vs + i, v, lanes);
        direction /= square_root(v) * c->root_v_correction + c->epsilon;
    }
    x -= c->learning_rate * direction;
    store_first(xs + i, x, lanes);
    return has_v(kind) ? not_finite(x) | not_finite(v) : not_finite(x);
}

INLINE bool apply_all(rule_kind kind, bool penalised, constants c, size_t count, const real *gradient,
                      real *x, real *m, real *v)
{
    lane_bits bad = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        bad |= apply(kind, penalised, &c, load(gradient + i), i, LANES, x, m, v);
    if (i < count)
        bad |= apply(kind, penalised, &c, load_first(gradient + i, count - i), i, count - i, x, m, v);
    return any_lane(bad);
}

INLINE void range(rule_kind kind, update *step, size_t first, size_t count, const real *gradient,
                  bool penalised)
{
    real *x = (real *)step->x + first;
    real *m = has_m(kind) ? (real *)step->m + first : NULL, *v = has_v(kind) ? (real *)step->v + first : NULL;
    if (penalised && (step->l2 > 0 || step->decay > 0))
        step->wrote_bad |= apply_all(kind, true, constants_of(step, true), count, gradient, x, m, v);
    else
        step->wrote_bad |= apply_all(kind, false, constants_of(step, false), count, gradient, x, m, v);
}

/* Plain SGD has too little arithmetic to repay gathering into vectors. */
static void listed_sgd(update *step, real *x, size_t count, const int32_t *offsets, const real *values,
                       double multiplier)
{
    real factor = (real)(-step->learning_rate * multiplier);
    bool bad = false;
    for (size_t k = 0; k < count; k++) {
        real moved = x[offsets[k]] + factor * values[k];
        x[offsets[k]] = moved;
        bad |= !isfinite(moved);
    }
    step->wrote_bad |= bad;
}

INLINE void listed(rule_kind kind, update *step, size_t first, size_t count, const int32_t *offsets,
                   const real *values, double multiplier)
{
    enum { STAGE = 128 };
    real *xs = step->x, *ms = step->m, *vs = step->v;
    if (kind == RULE_SGD) {
        listed_sgd(step, xs + first, count, offsets, values, multiplier);
        return;
    }
    for (size_t done = 0; done < count; done += STAGE) {
        _Alignas(64) real g[STAGE], x[STAGE], m[STAGE], v[STAGE];
        size_t staged = MIN(count - done, STAGE);
        for (size_t k = 0; k < staged; k++)
            g[k] = (real)multiplier * values[done + k];
        for (size_t k = 0; k < staged; k++) {
            size_t i = first + (size_t)offsets[done + k];
            x[k] = xs[i];
            if (has_m(kind))
                m[k] = ms[i];
            if (has_v(kind))
                v[k] = vs[i];
        }
        step->wrote_bad |= apply_all(kind, false, constants_of(step, false), staged, g, x, m, v);
        for (size_t k = 0; k < staged; k++) {
            size_t i = first + (size_t)offsets[done + k];
            xs[i] = x[k];
            if (has_m(kind))
                ms[i] = m[k];
            if (has_v(kind))
                vs[i] = v[k];
        }
    }
}

/* x /= 1 + rates (l2 gain + decay), where gain is how far the rule moves x for a unit of gradient. This
 * implicit step cannot overshoot, and rests exactly where the loss's gradient balances the penalty's. */
INLINE void pay(rule_kind kind, update *step)
{
    const lazy_decay *lazy = &step->lazy;
    constants c = constants_of(step, true);
    double gain = has_m(kind) && !has_v(kind) ? 1 / (1 - step->beta1) : 1;
    real penalty = (real)(lazy->learning_rate_sum * step->l2 * gain),
         decay = (real)(lazy->learning_rate_sum * step->decay);
    real *xs = step->x;
    const real *vs = step->v;
    for (size_t i = lazy->first, end = i + lazy->count; i < end; i += LANES) {
        size_t lanes = MIN(end - i, LANES);
        vector x = lanes == LANES ? load(xs + i) : load_first(xs + i, lanes), due = splat(penalty);
        if (has_v(kind))
            due /= square_root(load_first(vs + i, lanes)) * c.root_v_correction + c.epsilon;
        x = flush(x * (1 / (1 + decay + due)));
        if (lanes == LANES)
            store(xs + i, x);
        else
            store_first(xs + i, x, lanes);
    }
}

#define SPECIALISE(name, kind)                                                                               \
    static void range_##name(update *step, size_t first, size_t count, const void *gradient, bool penalised) \
    {                                                                                                        \
        range(kind, step, first, count, gradient, penalised);                                                \
    }                                                                                                        \
    static void listed_as_##name(update *step, size_t first, size_t count, const int32_t *offsets,           \
                                 const void *values, double multiplier)                                      \
    {                                                                                                        \
        listed(kind, step, first, count, offsets, values, multiplier);                                       \
    }                                                                                                        \
    static void pay_##name(update *step) { pay(kind, step); }

SPECIALISE(sgd, RULE_SGD)
SPECIALISE(momentum, RULE_MOMENTUM)
SPECIALISE(nesterov, RULE_NESTEROV)
SPECIALISE(adam, RULE_ADAM)
SPECIALISE(rmsprop, RULE_RMSPROP)
SPECIALISE(adagrad, RULE_ADAGRAD)

const rule_table VARIANT(rules) = {{
    [RULE_SGD] = {range_sgd, listed_as_sgd, pay_sgd},
    [RULE_MOMENTUM] = {range_momentum, listed_as_momentum, pay_momentum},
    [RULE_NESTEROV] = {range_nesterov, listed_as_nesterov, pay_nesterov},
    [RULE_ADAM] = {range_adam, listed_as_adam, pay_adam},
    [RULE_RMSPROP] = {range_rmsprop, listed_as_rmsprop, pay_rmsprop},
    [RULE_ADAGRAD] = {range_adagrad, listed_as_adagrad, pay_adagrad},
}};
