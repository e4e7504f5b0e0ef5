/* A message is a heading and then either blocks or listed values.
 *
 * A block is a step and a code for each value, which is then step x (code - largest level). The codes fill
 * 8 / bits planes: byte i holds those of values i, i + bytes, i + 2 bytes and so on. */
#include "kernel/quantise.h"

#include "base/memory.h"
#include "kernel/simd.h"
#include <string.h>

enum { BLOCK = QUANTISED_BLOCK };

typedef struct message_heading {
    uint32_t bits; /* 0 for listed values */
    uint32_t listed;
} message_heading;

typedef struct listed_value {
    real value;
    uint32_t index;
} listed_value;

INLINE int largest_level(int bits) { return (1 << (bits - 1)) - 1; }

/* With three levels, rounding normal values loses least at a step of 1.22 deviations. Their deviation is
 * taken from the fourth moment, so that zeros among them do not shrink it. */
INLINE real choose_step(int bits, const real *difference)
{
    vector top = {0}, squares = {0}, fourths = {0};
    for (size_t i = 0; i < BLOCK; i += LANES)
        top = larger(top, magnitude(load(difference + i)));
    real largest = largest_lane(top);
    if (!(largest > BY_PRECISION(0x1p-100F, 0x1p-900)))
        return 0;
    if (bits > 2)
        return largest / (real)largest_level(bits);
    for (size_t i = 0; i < BLOCK; i += LANES) {
        vector share = load(difference + i) * (1 / largest);
        squares += share * share;
        fourths += share * share * (share * share);
    }
    return (real)(1.22 / sqrt(3) * largest * sqrt((double)sum_lanes(fourths) / sum_lanes(squares)));
}

INLINE void pack(int bits, const real *restrict difference, uint8_t *restrict out)
{
    const int level = largest_level(bits), bytes = BLOCK / 8 * bits;
    real step = choose_step(bits, difference), inverse = step > 0 ? 1 / step : 0, top = (real)(2 * level);
    uint8_t codes[BLOCK];
    memcpy(out, &step, sizeof step);
    for (int i = 0; i < BLOCK; i++) {
        real place = difference[i] * inverse + ((real)level + (real)0.5);
        place = place > 0 ? place : 0;
        codes[i] = (uint8_t)(int)(place < top ? place : top);
    }
    for (int i = 0; i < bytes; i++) {
        int byte = 0;
        for (int plane = 0; plane < 8 / bits; plane++)
            byte |= codes[plane * bytes + i] << (plane * bits);
        out[(int)sizeof step + i] = (uint8_t)byte;
    }
}

INLINE void unpack(int bits, const uint8_t *restrict in, real *restrict difference)
{
    const int level = largest_level(bits), bytes = BLOCK / 8 * bits;
    real step;
    memcpy(&step, in, sizeof step);
    for (int plane = 0; plane < 8 / bits; plane++)
        for (int i = 0; i < bytes; i++)
            difference[plane * bytes + i] =
                step * (real)((in[(int)sizeof step + i] >> (plane * bits) & ((1 << bits) - 1)) - level);
}

/* Each of these returns the bytes of the block. */
static size_t write_block(int bits, const real *difference, uint8_t *out)
{
    if (bits == 32)
        memcpy(out, difference, BLOCK * sizeof(real));
    else
        bits == 2   ? pack(2, difference, out)
        : bits == 4 ? pack(4, difference, out)
                    : pack(8, difference, out);
    return bits == 32 ? BLOCK * sizeof(real) : sizeof(real) + BLOCK / 8 * (size_t)bits;
}

static size_t read_block(int bits, const uint8_t *in, real *difference)
{
    if (bits == 32)
        memcpy(difference, in, BLOCK * sizeof(real));
    else
        bits == 2   ? unpack(2, in, difference)
        : bits == 4 ? unpack(4, in, difference)
                    : unpack(8, in, difference);
    return bits == 32 ? BLOCK * sizeof(real) : sizeof(real) + BLOCK / 8 * (size_t)bits;
}

INLINE void add_block(size_t count, real weight, const real *restrict difference, real *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] += weight * difference[i];
}

/* Whether at most `most` values differ. */
static bool few_differ(size_t n, const real *values, const real *base, size_t most)
{
    size_t count = 0;
    for (size_t first = 0; first < n && count <= most; first += BLOCK)
        for (size_t i = first, end = MIN(n, first + BLOCK); i < end; i++)
            count += values[i] != base[i];
    return count <= most;
}

static size_t encode(size_t n, int bits, const void *from, void *sent, void *message)
{
    const real *values = from;
    real *base = sent, difference[BLOCK];
    message_heading *heading = message;
    size_t room = quantised_bytes(BY_PRECISION(ELEMENT_F32, ELEMENT_F64), n, bits) - sizeof *heading;
    *heading = (message_heading){0};
    if (n <= UINT32_MAX && few_differ(n, values, base, room / sizeof(listed_value))) {
        listed_value *list = (listed_value *)(heading + 1);
        for (size_t i = 0; i < n && heading->listed < room / sizeof *list; i++)
            if (values[i] != base[i]) {
                list[heading->listed] = (listed_value){values[i] - base[i], (uint32_t)i};
                base[i] += list[heading->listed++].value;
            }
        return sizeof *heading + heading->listed * sizeof *list;
    }
    heading->bits = (uint32_t)bits;
    uint8_t *out = (uint8_t *)(heading + 1);
    for (size_t first = 0; first < n; first += BLOCK) {
        size_t count = MIN(n - first, BLOCK);
        for (size_t i = 0; i < count; i++)
            difference[i] = values[first + i] - base[first + i];
        memset(difference + count, 0, (BLOCK - count) * sizeof *difference);
        write_block(bits, difference, out);
        out += read_block(bits, out, difference);
        add_block(count, 1, difference, base + first);
    }
    return (size_t)(out - (uint8_t *)message);
}

static void add(size_t n, const void *message, const weighted_target *targets, size_t target_count)
{
    const message_heading *heading = message;
    const listed_value *list = (const listed_value *)(heading + 1);
    for (const weighted_target *to = targets; to < targets + target_count; to++)
        for (size_t k = 0; k < heading->listed; k++)
            ((real *)to->values)[list[k].index] += (real)to->weight * list[k].value;
    const uint8_t *in = (const uint8_t *)(heading + 1);
    for (size_t first = 0; heading->bits > 0 && first < n; first += BLOCK) {
        real difference[BLOCK];
        in += read_block((int)heading->bits, in, difference);
        for (const weighted_target *to = targets; to < targets + target_count; to++)
            add_block(MIN(n - first, BLOCK), (real)to->weight, difference, (real *)to->values + first);
    }
}

const quantise_kernels VARIANT(quantisers) = {encode, add};
