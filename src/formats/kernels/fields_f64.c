/* Finding fields, and reading one number in each lane. A lane holds a field's text as three words. */
#include "formats/fields.h"

#include "data/decimal.h"
#include "kernel/simd.h"

enum { WORDS = 3, IDLE_PASSES = 15 };

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t quads __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t offsets __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

static const uint64_t each_byte = 0x0101010101010101U;

/* Bit k is set if byte k of these 64 is one of the two. */
INLINE uint64_t find_either(const char *text, char one, char other)
{
    uint64_t found = 0;
    UNROLL
    for (int first = 0; first < 64; first += VECTOR_BYTES) {
        byte_vector bytes;
        memcpy(&bytes, text + first, sizeof bytes);
        found |= set_bytes((byte_vector)((bytes == (uint8_t)one) | (bytes == (uint8_t)other))) << first;
    }
    return found;
}

static size_t find_starts(const char *text, size_t size, char delimiter, uint32_t *starts)
{
    size_t count = 0;
    starts[0] = 0;
    for (uint64_t at = 0, after_end = 1; at < size && count < FIELDS_AT_ONCE; at += 64) {
        uint64_t line_ends = find_either(text + at, '\n', '\r');
        uint64_t ends = line_ends | find_either(text + at, delimiter, delimiter == ' ' ? '\t' : delimiter);
        uint64_t repeated = delimiter == ' ' ? (ends << 1 | after_end) & ~line_ends : 0;
        after_end = ends >> 63;
        ends &= ~repeated & (size - at < 64 ? (1ULL << (size - at)) - 1 : ~0ULL);
        volatile uint32_t *next = starts + count + 1; /* or gcc packs the stores into slower vectors */
        /* Twelve at a time, whether or not there are so many, since their number cannot be predicted. */
        count += (size_t)__builtin_popcountll(ends);
        do {
            UNROLL
            for (int k = 0; k < 12; k++, ends &= ends - 1)
                *next++ = (uint32_t)at + 1 + (uint32_t)__builtin_ctzll(ends | 1ULL << 63);
        } while (ends);
    }
    return count;
}

/* The number whose eight digits are a word's bytes, lowest first. */
INLINE vector join(words digits)
{
    quads fours = (quads)((pairs)digits * (10 << 8 | 1) >> 8) * (100 << 16 | 1) >> 16;
    words eights = (words)((quads)fours * 10000 + (quads)((words)fours >> 32)) & UINT32_MAX;
    return (vector)(eights | (words)splat(0x1p52)) - 0x1p52;
}

/* (upper x 10^8 + lower) / power, with each part exact. The power has the sign, and is NaN for other text. */
typedef struct fractions {
    vector upper, lower, power;
} fractions;

INLINE vector times_if(words condition, vector value, double factor)
{
    return choose(condition != 0, value * factor, value);
}

/* Reads fields that end within `word_count` words. A sign counts as the digit 0, and so does all after the
 * field. The digits before the point move up over it, which leaves a whole number of 24 digits. */
INLINE fractions read_fractions(int word_count, const char *text, const uint32_t *starts, words lengths,
                                char mark)
{
    words flaws = (words)(lengths >= 8U * (unsigned)word_count), any_digit = {0}, carried = {0}, minus = {0};
    words whole = ~(words){0},
          points = {0}; /* whether the point is yet to come; a 1 in its byte of any word */
    vector parts[WORDS] = {{0}}, power = splat(word_count == WORDS ? 1 : 1e8);
    lengths |= lengths << 8;
    lengths |= lengths << 16;
    lengths |= lengths << 32;
    UNROLL
    for (int w = 0; w < word_count; w++) {
        words word = {0};
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            word[lane] = decimal_load(text + starts[lane] + 8 * (size_t)w);
        byte_vector bytes = (byte_vector)word, digits = bytes - '0';
        byte_vector places = (byte_vector)((words){0} + 0x0706050403020100U + 8U * (unsigned)w * each_byte);
        words inside = (words)(places < (byte_vector)lengths), is_digit = (words)(digits < 10) & inside;
        words is_mark = (words)(bytes == (uint8_t)mark) & inside, is_sign = {0};
        if (w == 0)
            is_sign = minus = (words)(bytes == '-') & 0xff;
        else
            power = times_if(points, power, 1e8);
        words stops = (is_mark | ~inside) & each_byte, point = stops & -stops & whole;
        words before = (point - 1) & whole, kept = (words)digits & is_digit;
        flaws |= (inside & ~(is_digit | is_mark | is_sign)) | (is_mark & each_byte & ~point);
        any_digit |= is_digit;
        parts[w] = join((kept & before) << 8 | (kept & ~before) | carried);
        carried = (kept & before) >> 56;
        points |= point;
        whole &= (words)(stops == 0);
    }
    power = times_if(points & 0x00000000ffffffffU, power, 1e4);
    power = times_if(points & 0x0000ffff0000ffffU, power, 1e2);
    power = times_if(points & 0x00ff00ff00ff00ffU, power, 1e1);
    lane_bits plain = (flaws == 0) & (any_digit != 0) & (power <= 1e22);
    return (fractions){parts[0] * 1e8 + parts[1], parts[2],
                       choose(plain, (vector)((words)power | minus << 63), splat(NAN))};
}

/* A first quotient is corrected by its exact remainder. The correction is itself rounded, so the result is
 * NaN unless a little more and a little less round alike. */
INLINE vector divide(fractions x)
{
    vector rounded = x.upper * 1e8, rest = multiply_add(x.upper, splat(1e8), -rounded) + x.lower;
    vector quotient = rounded / x.power,
           correction = (multiply_add(-quotient, x.power, rounded) + rest) / x.power;
    vector more = multiply_add(correction, splat(1 + 0x1p-50), quotient);
    return choose(more == multiply_add(correction, splat(1 - 0x1p-50), quotient), more, splat(NAN));
}

/* In two loops, since one would be too long a chain for the processor to overlap with the next. Returns how
 * many fields were numbers. */
static size_t read_numbers(const char *text, char mark, field_list *out)
{
    fractions read[MOST_FIELDS / LANES];
    size_t count = out->count, numbers = 0;
    for (size_t k = count + 1; k <= count + LANES; k++)
        out->starts[k] = out->starts[count];
    for (size_t k = 0; k < count; k += LANES) {
        const uint32_t *starts = out->starts + k;
        words lengths =
            __builtin_convertvector(*(const offsets *)(starts + 1) - *(const offsets *)starts - 1, words);
        read[k / LANES] = any_lane(lengths >> 3 == WORDS - 1)
                              ? read_fractions(WORDS, text, starts, lengths, mark)
                              : read_fractions(WORDS - 1, text, starts, lengths, mark);
    }
    for (size_t k = 0; k < count; k += LANES) {
        store(out->values + k, divide(read[k / LANES]));
        numbers +=
            (size_t)__builtin_popcountll(nonzero_lanes((vector)(magnitude(read[k / LANES].power) >= 1)));
    }
    return numbers;
}

static void tokenize(const char *text, size_t size, char delimiter, char mark, field_list *out)
{
    size_t count = out->count = find_starts(text, size, delimiter, out->starts);
    if (HAS_FUSED && !out->idle_passes) {
        out->idle_passes = 4 * read_numbers(text, mark, out) < count ? IDLE_PASSES : 0;
        return;
    }
    out->idle_passes -= out->idle_passes > 0;
    for (size_t k = 0; k < count; k += LANES)
        store(out->values + k, splat(NAN));
}

const field_kernels VARIANT(fields) = {.tokenize = tokenize};
