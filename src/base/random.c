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
uint64_t shuffle_at(const shuffle *order, uint64_t place)
{
    uint64_t low_mask = (UINT64_C(1) << order->low_bits) - 1,
             high_mask = (UINT64_C(1) << order->high_bits) - 1;
    do {
        uint64_t low = place & low_mask, high = place >> order->low_bits;
        for (int round = 0; round < 4; round += 2) {
            high = (high + random_mix(low + order->keys[round])) & high_mask;
            low = (low + random_mix(high + order->keys[round + 1])) & low_mask;
        }
        place = high << order->low_bits | low;
    } while (place >= order->count);
    return place;
}
