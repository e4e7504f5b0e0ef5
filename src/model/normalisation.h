/* What the two kinds of normalisation share: y = scale (x - mean) / sqrt(variance + epsilon) + offset. */
#pragma once

#include "model/norm_epsilon.h"
#include "model/passes.h"

enum { NORM_SCALES, NORM_OFFSETS, NORM_MEANS, NORM_VARIANCES }; /* among a layer's parameters */

/* `gradient` is that of the scales and then of the offsets, each padded. */
INLINE void give_norm_gradient(const layer *self, const real *gradient, update *step)
{
    update_range(step, self->parameters[NORM_SCALES].first, 2 * self->parameters->count, gradient, false);
}
