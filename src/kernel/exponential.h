/* The exponential function on vectors, for files in a kernels/ folder. */
#pragma once

#include "kernel/simd.h"

/* e^z for z <= 0, to within two units in the last place. Results too small to change a sum that holds 1
 * become zero, so that no subnormal number reaches the gradient. NaN stays NaN. */
INLINE vector exp_of_negative(vector z)
{
    const real cutoff = BY_PRECISION(-46, -300), rounder = BY_PRECISION(0x1.8p23F, 0x1.8p52);
    const real ln2_high = (real)0.693145751953125, ln2_low = (real)1.42860682030941723212e-6;
    lane_bits wanted = ~(z < cutoff);
    z = keep(wanted, z);
    vector shifted = z * (real)M_LOG2E + rounder, power = shifted - rounder;
    vector r = z - power * ln2_high - power * ln2_low, series = splat(1);
    UNROLL
    for (int term = BY_PRECISION(7, 13); term > 0; term--)
        series = 1 + series * (r * ((real)1 / (real)term));
    lane_bits exponent = ((lane_bits)shifted + BY_PRECISION(127, 1023)) & BY_PRECISION(0x7f, 0x3ff);
    return keep(wanted, series * (vector)(exponent << BY_PRECISION(23, 52)));
}

/* 1 / (1 + e^-z) */
INLINE vector sigmoid(vector z)
{
    vector t = exp_of_negative(-magnitude(z)), larger_side = 1 / (1 + t);
    return choose(z > 0, larger_side, t * larger_side);
}
