/* The hash of a dataset's fingerprint. Run files store its values, so it must not change; all else uses
 * xxHash. */
#pragma once

#include "base/random.h"
#include <string.h>

static inline uint64_t fingerprint_step(uint64_t state, const unsigned char *eight_bytes)
{
    uint64_t word;
    memcpy(&word, eight_bytes, sizeof word);
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state ^ (state >> 29);
}

static inline uint64_t fingerprint_bytes(uint64_t seed, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t state = seed + size, tail = 0;
    if (size >= 32) {
        /* Four chains, so that the multiplications overlap. */
        uint64_t a = 1, b = 2, c = 3, d = 4;
        for (; size >= 32; size -= 32, bytes += 32) {
            a = fingerprint_step(a, bytes);
            b = fingerprint_step(b, bytes + 8);
            c = fingerprint_step(c, bytes + 16);
            d = fingerprint_step(d, bytes + 24);
        }
        state += random_mix(a) + 3 * random_mix(b) + 5 * random_mix(c) + 7 * random_mix(d);
    }
    for (; size >= 8; size -= 8, bytes += 8)
        state = fingerprint_step(state, bytes);
    for (size_t i = 0; i < size; i++)
        tail = tail << 8 | bytes[i];
    return random_mix(random_mix(state) ^ tail);
}
