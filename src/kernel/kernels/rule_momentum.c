/* SGD with heavy-ball momentum (Polyak, 1964). */
#define RULE_HAS_M 1
#define RULE_HAS_V 0
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    (void)v;
    *m = c->momentum * *m + g;
    return *m;
}

const update_rule VARIANT(rule_momentum) = {RULE_LOOPS, .usual = {.momentum = 0.9}};
