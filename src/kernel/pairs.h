/* A pair is two bfloat16 numbers in the place of one float, the first in the low half. These are for files in
 * a kernels/ folder, where isa_has_bfloat16(). Below AVX-512 they are emulated, so that any processor can
 * test the code that uses them. */
#pragma once

#include "kernel/simd.h"

#define HAS_PAIRS (REAL_BITS == 32)
#define NATIVE_PAIRS (HAS_PAIRS && VECTOR_BYTES == 64)

#if NATIVE_PAIRS /* compilers offer the instructions only to whole functions, hence the assembly */

/* sum + the products of both halves of a and b, lane by lane. */
INLINE vector add_pair_products(vector sum, vector a, vector b)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(b));
    return sum;
}

/* The 2 x LANES values of a and then b, rounded: neighbours make a pair. */
INLINE vector pair_neighbours(vector a, vector b)
{
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

/* Lane k of a and lane k of b make a pair. */
INLINE vector pair_lanes(vector a, vector b)
{
    lane_bits order = lane_numbers() | (lane_numbers() + LANES) << 16;
    return (vector)_mm512_permutexvar_epi16((__m512i)order, (__m512i)pair_neighbours(a, b));
}

#else

typedef uint32_t pair_bits __attribute__((vector_size(VECTOR_BYTES)));

INLINE vector first_halves(vector pairs) { return (vector)((pair_bits)pairs << 16); }
INLINE vector second_halves(vector pairs) { return (vector)((pair_bits)pairs & 0xffff0000U); }

INLINE vector add_pair_products(vector sum, vector a, vector b)
{
    return sum + second_halves(a) * second_halves(b) + first_halves(a) * first_halves(b);
}

/* To the nearest, and a tie to the even one. */
INLINE pair_bits rounded_half(vector value)
{
    return ((pair_bits)value + 0x7fffU + ((pair_bits)value >> 16 & 1U)) >> 16;
}

INLINE vector pair_lanes(vector a, vector b) { return (vector)(rounded_half(a) | rounded_half(b) << 16); }

#define NEIGHBOUR_LANE(k, odd) (2 * (k) + (odd))

INLINE vector pair_neighbours(vector a, vector b)
{
    return pair_lanes(SHUFFLE(a, b, NEIGHBOUR_LANE, 0), SHUFFLE(a, b, NEIGHBOUR_LANE, 1));
}

#endif
