/* RMSProp (Tieleman and Hinton, 2012). */
#define RULE_HAS_M 0
#define RULE_HAS_V 1
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    (void)m;
    *v = flush_to_zero(*v + c->rest2 * (g * g - *v));
    return g / divisor(c, *v);
}

const update_rule VARIANT(rule_rmsprop) = {RULE_LOOPS, .usual = {.beta2 = 0.99, .epsilon = 1e-8},
                                           .adaptive = true};
