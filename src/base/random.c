/* Starting random streams, normal draws, and shuffles. */
#include "base/random.h"

#include <math.h>

static const uint64_t GOLDEN_STEP = 0x9e3779b97f4a7c15U;

static void derive_keys(uint64_t seed, const char *purpose, uint64_t index, uint64_t keys[4])
{
    uint64_t key = random_mix(seed + GOLDEN_STEP);
    for (const char *c = purpose; *c; c++)
        key = key * 0x100000001b3U + (unsigned char)*c;
    key = random_mix(random_mix(key) + index);
    for (uint64_t i = 0; i < 4; i++)
        keys[i] = random_mix(key + (i + 1) * GOLDEN_STEP);
}

random_stream random_start(uint64_t seed, const char *purpose, uint64_t index)
{
    random_stream stream;
    derive_keys(seed, purpose, index, stream.state);
    return stream;
}

/* Marsaglia's polar method. */
double random_normal(random_stream *stream)
{
    for (;;) {
        double u = 2 * random_uniform(stream) - 1, v = 2 * random_uniform(stream) - 1, r2 = u * u + v * v;
        if (r2 > 0 && r2 < 1)
            return u * sqrt(-2 * log(r2) / r2);
    }
}

shuffle shuffle_start(uint64_t count, uint64_t seed, const char *purpose, uint64_t index)
{
    unsigned bits = 6; /* halves under three bits mix visibly badly */
    while (bits < 64 && (UINT64_C(1) << bits) < count)
        bits++;
    shuffle order = {.count = count, .low_bits = bits / 2, .high_bits = bits - bits / 2};
    derive_keys(seed, purpose, index, order.keys);
    return order;
}

/* A Feistel network permutes the next power of two; applying it until the value is in range permutes the
 * range. */
static inline uint64_t permute_bits(const shuffle *order, uint64_t place)
{
    uint64_t low_mask = (UINT64_C(1) << order->low_bits) - 1,
             high_mask = (UINT64_C(1) << order->high_bits) - 1;
    uint64_t low = place & low_mask, high = place >> order->low_bits;
    for (int round = 0; round < 4; round += 2) {
        high = (high + random_mix(low + order->keys[round])) & high_mask;
        low = (low + random_mix(high + order->keys[round + 1])) & low_mask;
    }
    return high << order->low_bits | low;
}

uint64_t shuffle_at(const shuffle *order, uint64_t place)
{
    do
        place = permute_bits(order, place);
    while (place >= order->count);
    return place;
}

/* Whether a value is in range is a coin toss, so each pass lists those that are not, without a branch. */
void shuffle_each(const shuffle *order, size_t count, int64_t *places)
{
    enum { TOGETHER = 128 };
    const shuffle own = *order;
    for (size_t first = 0; first < count; first += TOGETHER) {
        uint32_t waiting[TOGETHER];
        int64_t *some = places + first;
        size_t left = count - first < TOGETHER ? count - first : TOGETHER;
        for (size_t k = 0; k < left; k++)
            waiting[k] = (uint32_t)k;
        for (size_t kept = 0; left > 0; left = kept, kept = 0) {
            for (size_t k = 0; k < left; k++)
                some[waiting[k]] = (int64_t)permute_bits(&own, (uint64_t)some[waiting[k]]);
            for (size_t k = 0; k < left; k++) {
                uint32_t next = waiting[kept] = waiting[k];
                kept += (uint64_t)some[next] >= own.count;
            }
        }
    }
}
