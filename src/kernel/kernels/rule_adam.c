/* Adam (Kingma and Ba, 2015), and with decoupled weight decay AdamW (Loshchilov and Hutter, 2019). */
#define RULE_HAS_M 1
#define RULE_HAS_V 1
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    *m += c->rest1 * (g - *m);
    *v = flush_to_zero(*v + c->rest2 * (g * g - *v));
    return *m / divisor(c, *v);
}

const update_rule VARIANT(rule_adam) = {RULE_LOOPS, .usual = {.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8},
                                        .adaptive = true, .corrects_bias = true};
const update_rule VARIANT(rule_adamw) = {
    RULE_LOOPS, .usual = {.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .weight_decay = 0.01},
    .adaptive = true, .corrects_bias = true};
