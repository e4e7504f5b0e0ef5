/* Projection onto bounds. */
#include "optim/bounds.h"

#include <math.h>

static double float_toward(double bound, float inward)
{
    float nearest = (float)bound;
    return (inward > 0 ? nearest < bound : nearest > bound) ? nextafterf(nearest, inward) : nearest;
}

void bounds_prepare(parameter_bounds *bounds, size_t n, element_type type)
{
    bounds->first = bounds->end = 0;
    for (size_t i = 0; i < n; i++) {
        if (isinf(bounds->lower[i]) && isinf(bounds->upper[i]))
            continue;
        bounds->first = bounds->end ? bounds->first : i;
        bounds->end = i + 1;
        if (type != ELEMENT_F32)
            continue;
        double lower = float_toward(bounds->lower[i], INFINITY),
               upper = float_toward(bounds->upper[i], -INFINITY);
        /* There may be no float between the two. */
        bounds->lower[i] = lower <= upper ? lower : (float)bounds->lower[i];
        bounds->upper[i] = lower <= upper ? upper : bounds->lower[i];
    }
}

void bounds_project(const parameter_bounds *bounds, element_type type, void *x)
{
    if (!bounds)
        return;
    float *singles = x;
    double *doubles = x;
    for (size_t i = bounds->first; type == ELEMENT_F32 && i < bounds->end; i++)
        singles[i] = (float)bounds_clamp(bounds, i, singles[i]);
    for (size_t i = bounds->first; type == ELEMENT_F64 && i < bounds->end; i++)
        doubles[i] = bounds_clamp(bounds, i, doubles[i]);
}
