/* Adam's formula, for its own rule and for those that leave it some of the parameters. */
#pragma once

#define RULE_HAS_M 1
#define RULE_HAS_V 1
#include "kernel/rule_loops.h"

INLINE vector direction(const real_constants *c, vector g, vector *m, vector *v)
{
    *m += c->rest1 * (g - *m);
    *v = flush_to_zero(*v + c->rest2 * (g * g - *v));
    return *m / divisor(c, *v);
}
