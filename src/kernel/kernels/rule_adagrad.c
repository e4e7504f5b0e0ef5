/* AdaGrad (Duchi and others, 2011). */
#define RULE_HAS_M 0
#define RULE_HAS_V 1
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    (void)m;
    *v += g * g;
    return g / divisor(c, *v);
}

const update_rule VARIANT(rule_adagrad) = {RULE_LOOPS, .usual = {.epsilon = 1e-10}, .adaptive = true,
                                           .accumulates = true};
