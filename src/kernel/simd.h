/* What a file in a kernels/ folder is written in: the type `real`, and `vector`, which holds LANES of them.
 * The build defines REAL_BITS, VECTOR_BYTES and VARIANT_SUFFIX. All that names an instruction is in here. */
#pragma once

#include "kernel/variant.h"
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define VARIANT(name) JOIN(name##_, VARIANT_SUFFIX)

/* For a function whose arguments are constants at each call, such as the size of a register tile. */
#define INLINE static inline __attribute__((always_inline))

/* Before a loop of constant length over an array of vectors, so that the array stays in registers. With
 * a sanitizer's check on every access, unrolled tiles would take minutes to compile. */
#if defined(KEEP_LOOPS)
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#if REAL_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define REAL_TYPE ELEMENT_F32
#define BY_PRECISION(single, twice) single
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_TYPE ELEMENT_F64
#define BY_PRECISION(single, twice) twice
#endif

#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define VECTOR_REGISTERS (VECTOR_BYTES == 64 ? 32 : 16)

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits lane_bits __attribute__((vector_size(VECTOR_BYTES))); /* what a comparison gives */
typedef real loose_vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
typedef uint8_t byte_vector __attribute__((vector_size(VECTOR_BYTES)));

#if VECTOR_BYTES == 64
#define INTRINSIC(name) JOIN(_mm512_##name, BY_PRECISION(_ps, _pd))
#elif VECTOR_BYTES == 32
#define INTRINSIC(name) JOIN(_mm256_##name, BY_PRECISION(_ps, _pd))
#endif

INLINE vector load(const real *from) { return *(const loose_vector *)from; }
INLINE void store(real *to, vector value) { *(loose_vector *)to = value; }
INLINE vector splat(real value) { return value - (vector){0}; }

/* Makes the compiler load a value once, rather than in each instruction that uses it. */
INLINE vector in_register(vector value)
{
#if VECTOR_BYTES > 16
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* 0, 1, 2... */
INLINE lane_bits lane_numbers(void)
{
    lane_bits numbers = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

/* The first `count` lanes, at most LANES, and zeros after them. Touches no other memory. */
INLINE vector load_first(const real *from, size_t count)
{
    if (__builtin_constant_p(count) && count == LANES)
        return load(from);
#if VECTOR_BYTES == 64
    return INTRINSIC(maskz_loadu)((BY_PRECISION(__mmask16, __mmask8))((1U << count) - 1), from);
#elif VECTOR_BYTES == 32
    return INTRINSIC(maskload)(from, (__m256i)(lane_numbers() < (real_bits)count));
#else
    vector value = {0};
    for (size_t lane = 0; lane < count; lane++)
        value[lane] = from[lane];
    return value;
#endif
}

INLINE void store_first(real *to, vector value, size_t count)
{
    if (__builtin_constant_p(count) && count == LANES) {
        store(to, value);
        return;
    }
#if VECTOR_BYTES == 64
    INTRINSIC(mask_storeu)(to, (BY_PRECISION(__mmask16, __mmask8))((1U << count) - 1), value);
#elif VECTOR_BYTES == 32
    INTRINSIC(maskstore)(to, (__m256i)(lane_numbers() < (real_bits)count), value);
#else
    for (size_t lane = 0; lane < count; lane++)
        to[lane] = value[lane];
#endif
}

/* LANES bytes, as numbers. */
INLINE vector load_bytes(const uint8_t *from)
{
#if LANES == 16
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from)));
#elif VECTOR_BYTES > 16
    long long packed = 0;
    memcpy(&packed, from, LANES);
    __m128i bytes = {packed, 0};
#if LANES == 8
    return INTRINSIC(cvtepi32)(_mm256_cvtepu8_epi32(bytes));
#else
    return INTRINSIC(cvtepi32)(_mm_cvtepu8_epi32(bytes));
#endif
#else
    vector value = {0};
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = from[lane];
    return value;
#endif
}

/* The value where the comparison holds, and zero elsewhere. */
INLINE vector keep(lane_bits condition, vector value) { return (vector)(condition & (lane_bits)value); }

INLINE vector choose(lane_bits condition, vector yes, vector no)
{
    return (vector)((condition & (lane_bits)yes) | (~condition & (lane_bits)no));
}

INLINE vector magnitude(vector value) { return (vector)((lane_bits)value & ~(lane_bits)splat(-(real)0)); }

INLINE vector square_root(vector value)
{
#if VECTOR_BYTES > 16
    return INTRINSIC(sqrt)(value);
#else
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = BY_PRECISION(sqrtf, sqrt)(value[lane]);
    return value;
#endif
}

/* a x b + c, rounded once. Without HAS_FUSED the C library works it out, slowly. */
#if defined(__FMA__) || defined(FP_FAST_FMA)
#define HAS_FUSED 1
#else
#define HAS_FUSED 0
#endif
INLINE vector multiply_add(vector a, vector b, vector c)
{
#if VECTOR_BYTES > 16
    return INTRINSIC(fmadd)(a, b, c);
#else
    for (int lane = 0; lane < LANES; lane++)
        c[lane] = BY_PRECISION(fmaf, fma)(a[lane], b[lane], c[lane]);
    return c;
#endif
}

/* Bit k is set if byte k of a comparison holds. */
INLINE uint64_t set_bytes(byte_vector holds)
{
#if VECTOR_BYTES == 64
    return _mm512_movepi8_mask((__m512i)holds);
#elif VECTOR_BYTES == 32
    return (uint32_t)_mm256_movemask_epi8((__m256i)holds);
#else
    uint64_t halves[2];
    holds &= (byte_vector){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    memcpy(halves, &holds, sizeof halves);
    /* The top byte of such a product is the sum of all eight. */
    return halves[0] * 0x0101010101010101U >> 56 | halves[1] * 0x0101010101010101U >> 56 << 8;
#endif
}

/* Bit k is set if lane k is not zero; NaN counts as not zero. */
INLINE uint64_t nonzero_lanes(vector value)
{
#if VECTOR_BYTES == 64
    return JOIN(INTRINSIC(cmp), _mask)(value, splat(0), _CMP_NEQ_UQ);
#elif VECTOR_BYTES == 32
    return (uint64_t)INTRINSIC(movemask)((vector)(value != 0));
#else
    lane_bits set = (value != 0) & ((lane_bits){0} + 1) << lane_numbers();
    real_bits bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= set[lane];
    return (uint64_t)bits;
#endif
}

/* Lists f(0, x), f(1, x)... for each lane. */
#define EACH_OF_2(f, x, k) f(k, x), f(k + 1, x)
#define EACH_OF_4(f, x, k) EACH_OF_2(f, x, k), EACH_OF_2(f, x, k + 2)
#define EACH_OF_8(f, x, k) EACH_OF_4(f, x, k), EACH_OF_4(f, x, k + 4)
#if LANES == 2
#define EACH_LANE(f, x) EACH_OF_2(f, x, 0)
#elif LANES == 4
#define EACH_LANE(f, x) EACH_OF_4(f, x, 0)
#elif LANES == 8
#define EACH_LANE(f, x) EACH_OF_8(f, x, 0)
#else
#define EACH_LANE(f, x) EACH_OF_8(f, x, 0), EACH_OF_8(f, x, 8)
#endif

/* Lane k of the result is lane source(k, x) of a and b laid end to end. */
#ifdef __clang__
#define SHUFFLE(a, b, source, x) __builtin_shufflevector(a, b, EACH_LANE(source, x))
#else
#define SHUFFLE(a, b, source, x) __builtin_shuffle(a, b, (lane_bits){EACH_LANE(source, x)})
#endif

#define PARTNER_LANE(k, distance) (((k) ^ (distance)) % LANES)

INLINE real sum_lanes(vector value)
{
    if (LANES > 8)
        value += SHUFFLE(value, value, PARTNER_LANE, 8);
    if (LANES > 4)
        value += SHUFFLE(value, value, PARTNER_LANE, 4);
    if (LANES > 2)
        value += SHUFFLE(value, value, PARTNER_LANE, 2);
    return value[0] + value[1];
}

INLINE vector larger(vector a, vector b) { return choose(a > b, a, b); }

INLINE real largest_lane(vector value)
{
    if (LANES > 8)
        value = larger(value, SHUFFLE(value, value, PARTNER_LANE, 8));
    if (LANES > 4)
        value = larger(value, SHUFFLE(value, value, PARTNER_LANE, 4));
    if (LANES > 2)
        value = larger(value, SHUFFLE(value, value, PARTNER_LANE, 2));
    return value[0] > value[1] ? value[0] : value[1];
}

/* All bits zero exactly where the value is finite. Gather these with | and test once with any_lane. */
INLINE lane_bits not_finite(vector value)
{
    return (lane_bits)(value - value);
} // NOLINT(misc-redundant-expression)

INLINE bool any_lane(lane_bits bits) { return nonzero_lanes((vector)bits) != 0; }
