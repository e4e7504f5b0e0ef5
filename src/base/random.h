/* Seeded random streams (xoshiro256++) and shuffles that need no table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct random_stream {
    uint64_t state[4];
} random_stream;

/* Streams that differ in seed, purpose or index are independent. `purpose` is a word such as "holdout". */
random_stream random_start(uint64_t seed, const char *purpose, uint64_t index);

/* Scrambles 64 bits one to one (the SplitMix64 finaliser). */
static inline uint64_t random_mix(uint64_t z)
{
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

static inline uint64_t random_bits(random_stream *stream)
{
    uint64_t *s = stream->state;
    uint64_t sum = s[0] + s[3], result = ((sum << 23) | (sum >> 41)) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = (s[3] << 45) | (s[3] >> 19);
    return result;
}

/* Uniform on [0, 1). */
static inline double random_uniform(random_stream *stream)
{
    return (double)(random_bits(stream) >> 11) * 0x1p-53;
}

/* Uniform on 0 to bound - 1, with a bias below bound / 2^64. */
static inline uint64_t random_below(random_stream *stream, uint64_t bound)
{
    return (uint64_t)((__extension__(unsigned __int128) random_bits(stream) * bound) >> 64);
}

double random_normal(random_stream *stream);

/* A permutation of 0 to count - 1 that is computed, not stored, so any rank can look up any place. */
typedef struct shuffle {
    uint64_t count, keys[4];
    unsigned low_bits, high_bits;
} shuffle;

shuffle shuffle_start(uint64_t count, uint64_t seed, const char *purpose, uint64_t index);
uint64_t shuffle_at(const shuffle *order, uint64_t place);

/* Replaces each place by its shuffle_at, in a third of the time. */
void shuffle_each(const shuffle *order, size_t count, int64_t *places);
