/* Finding fields, and reading one number in each lane. A lane holds a field's text as three words. */
#include "formats/fields.h"

#include "data/decimal.h"
#include "kernel/simd.h"

enum { WORDS = 3, IDLE_PASSES = 15, BATCH = 32 };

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

/* Lists the places after the set bits, and returns their number. */
INLINE size_t list_starts(uint64_t ends, uint64_t at, uint32_t *starts)
{
    size_t count = (size_t)__builtin_popcountll(ends);
    volatile uint32_t *next = starts; /* or gcc packs the stores into slower vectors */
    /* Twelve at a time, whether or not there are so many, since their number cannot be predicted. */
    do {
        UNROLL
        for (int k = 0; k < 12; k++, ends &= ends - 1)
            *next++ = (uint32_t)at + 1 + (uint32_t)__builtin_ctzll(ends | 1ULL << 63);
    } while (ends);
    return count;
}

INLINE uint64_t first_bits(uint64_t count) { return count < 64 ? (1ULL << count) - 1 : ~0ULL; }

static size_t find_starts(const char *text, size_t size, char delimiter, uint32_t *starts)
{
    size_t count = 0;
    starts[0] = 0;
    for (uint64_t at = 0, after_end = 1; at < size && count < FIELDS_AT_ONCE; at += 64) {
        uint64_t line_ends = find_either(text + at, '\n', '\r');
        uint64_t ends = line_ends | find_either(text + at, delimiter, delimiter == ' ' ? '\t' : delimiter);
        uint64_t repeated = delimiter == ' ' ? (ends << 1 | after_end) & ~line_ends : 0;
        after_end = ends >> 63;
        count += list_starts(ends & ~repeated & first_bits(size - at), at, starts + count + 1);
    }
    return count;
}

/* Bit k is the parity of the bits up to k. */
INLINE uint64_t running_parity(uint64_t bits)
{
    UNROLL
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

/* Lists fields up to the first byte that no regular line can have, and counts the line feeds among their
 * ends. */
static size_t find_quoted_starts(const char *text, size_t size, char delimiter, size_t most, uint32_t *starts,
                                 size_t *lines)
{
    size_t count = 0, feed_count = 0;
    uint64_t after_end = 1, after_close = 0, after_return = 0, within = 0, flaws = 0;
    starts[0] = 0;
    for (uint64_t at = 0; at < size && count < most && !flaws; at += 64) {
        uint64_t feeds = find_either(text + at, '\n', '\n'), returns = find_either(text + at, '\r', '\r'),
                 quotes = find_either(text + at, '"', '"');
        uint64_t quoted = running_parity(quotes) ^ within, closes = quotes & ~quoted,
                 ends = (feeds | find_either(text + at, delimiter, delimiter)) & ~quoted;
        uint64_t closed = closes << 1 | after_close;
        flaws = (quotes & quoted & ~(ends << 1 | after_end | closed)) |
                (closed & ~(ends | returns | quotes)) | (feeds & quoted) |
                ((returns << 1 | after_return) & ~feeds);
        after_end = ends >> 63;
        after_close = closes >> 63;
        after_return = returns >> 63;
        within = -(quoted >> 63);
        if (__builtin_expect(flaws || size - at < 64, 0))
            ends &= first_bits(size - at) & ((flaws & -flaws) - 1);
        feed_count += (size_t)__builtin_popcountll(ends & feeds);
        count += list_starts(ends, at, starts + count + 1);
    }
    *lines = feed_count;
    return count;
}

static size_t find_lines(const char *text, size_t size, char delimiter, size_t columns, size_t most,
                         uint32_t *starts)
{
    size_t feeds, count = find_quoted_starts(text, size, delimiter, most * columns, starts, &feeds);
    size_t lines = 0, whole = count / columns < most ? count / columns : most;
    while (lines < whole && text[starts[(lines + 1) * columns] - 1] == '\n')
        lines++;
    for (size_t k = lines * columns; k < count; k++)
        feeds -= text[starts[k + 1] - 1] == '\n';
    /* Short lines can add up to the fields of one. */
    for (size_t k = 1; feeds > lines; k++)
        if (k % columns && text[starts[k] - 1] == '\n')
            return k / columns;
    return lines;
}

/* The number whose eight digits are a word's bytes, lowest first. */
INLINE vector join(words digits)
{
    quads fours = (quads)((pairs)digits * (10 << 8 | 1) >> 8) * (100 << 16 | 1) >> 16;
    words eights = (words)((quads)fours * 10000 + (quads)((words)fours >> 32)) & UINT32_MAX;
    return (vector)(eights | (words)splat(0x1p52)) - 0x1p52;
}

/* (upper x 10^8 + lower) / power, with each part exact; or upper / power, of a field of fewer than three
 * words. The power has the sign, and is NaN for other text. */
typedef struct fractions {
    vector upper, lower, power;
} fractions;

INLINE vector times_if(words condition, vector value, double factor)
{
    return choose(condition != 0, value * factor, value);
}

/* Reads fields that end within `word_count` words. A sign counts as the digit 0, and so does all after the
 * field. The digits before the point move up over it, which leaves a whole number of 8 digits a word. */
INLINE fractions read_fractions(int word_count, const char *text, const uint32_t *starts, words lengths,
                                char mark)
{
    words flaws = (words)(lengths >= 8U * (unsigned)word_count), any_digit = {0}, carried = {0}, minus = {0};
    words whole = ~(words){0},
          points = {0}; /* whether the point is yet to come; a 1 in its byte of any word */
    vector parts[WORDS] = {{0}}, power = splat(1);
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
    return (fractions){word_count == 1 ? parts[0] : parts[0] * 1e8 + parts[1], parts[2],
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

/* In two loops, since one would be too long a chain for the processor to overlap with the next. A quotient of
 * up to 15 digits is rounded only once. */
INLINE size_t read_batch(int word_count, const field_column *fields, size_t first, size_t count, char mark)
{
    fractions read[BATCH / LANES];
    const char *text = fields->text;
    const uint32_t *starts = fields->starts + first, *lengths = fields->lengths + first;
    double *out = fields->values + first;
    size_t numbers = 0;
    for (size_t k = 0; k < count; k += LANES)
        read[k / LANES] =
            read_fractions(word_count, text, starts + k,
                           __builtin_convertvector(*(const offsets *)(lengths + k), words), mark);
    for (size_t k = 0; k < count; k += LANES) {
        fractions x = read[k / LANES];
        vector values = word_count < WORDS ? x.upper / x.power : HAS_FUSED ? divide(x) : splat(NAN);
        store(out + k, values);
        numbers += (size_t)__builtin_popcountll(nonzero_lanes((vector)(magnitude(values) >= 0)));
    }
    return numbers;
}

static size_t read_numbers(field_column *fields, char mark)
{
    size_t count = fields->count, numbers = 0;
    memset(fields->starts + count, 0, BATCH * sizeof *fields->starts);
    memset(fields->lengths + count, 0, BATCH * sizeof *fields->lengths);
    for (size_t first = 0; first < count; first += BATCH) {
        size_t size = count - first < BATCH ? count - first : BATCH;
        uint32_t bits = 0; /* of the lengths that a number can have */
        for (const uint32_t *length = fields->lengths + first; length < fields->lengths + first + BATCH;
             length++)
            bits |= *length < 8 * WORDS ? *length : 0;
        numbers += bits < 8    ? read_batch(1, fields, first, size, mark)
                   : bits < 16 ? read_batch(2, fields, first, size, mark)
                               : read_batch(WORDS, fields, first, size, mark);
    }
    return numbers;
}

/* Knuth's two-sum in each lane. Adding 2^52 rounds a smaller magnitude to a whole number. */
static field_sums add_numbers(field_column *fields, double unit)
{
    vector sum = {0}, lost = {0}, least = {0}, most = {0};
    lane_bits parted = {0}, finer = {0}, negative_zero = {0};
    store(fields->values + fields->count, splat(0));
    for (size_t k = 0; k < fields->count; k += LANES) {
        vector value = load(fields->values + k);
        value = keep(magnitude(value) >= 0, value);
        vector before = sum, size = magnitude(value);
        sum += value;
        lost += (before - (sum - (sum - before))) + (value - (sum - before));
        parted |= (size < 0x1p52) & (size + 0x1p52 - 0x1p52 != size);
        finer |= (size * unit + 0x1p52 - 0x1p52) / unit != size;
        negative_zero |= (words)value == 1ULL << 63;
        least = choose(value < least, value, least);
        most = choose(value > most, value, most);
    }
    field_sums out = {
        .fractions = any_lane(parted), .finer = any_lane(finer), .negative_zero = any_lane(negative_zero)};
    store(out.least, least);
    store(out.most, most);
    store(out.sums, sum);
    store(out.errors, lost);
    return out;
}

static void tokenize(const char *text, size_t size, char delimiter, char mark, field_list *out)
{
    size_t count = out->count = find_starts(text, size, delimiter, out->starts);
    if (HAS_FUSED && !out->idle_passes) {
        uint32_t starts[MOST_FIELDS], lengths[MOST_FIELDS];
        for (size_t k = 0; k < count; k++) {
            starts[k] = out->starts[k];
            lengths[k] = out->starts[k + 1] - out->starts[k] - 1;
        }
        size_t numbers = read_numbers(&(field_column){text, count, starts, lengths, out->values}, mark);
        out->idle_passes = 4 * numbers < count ? IDLE_PASSES : 0;
        return;
    }
    out->idle_passes -= out->idle_passes > 0;
    for (size_t k = 0; k < count; k += LANES)
        store(out->values + k, splat(NAN));
}

const field_kernels VARIANT(fields) = {
    .tokenize = tokenize, .find_lines = find_lines, .read_numbers = read_numbers, .add_numbers = add_numbers};
