/* Decimal numbers in text, read eight digits at a time and rounded as strtod rounds them.
 * The text must be followed by DECIMAL_PADDING readable bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { DECIMAL_PADDING = 16 };

static const uint64_t decimal_powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
static const double decimal_exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline bool is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* Eight bytes of text, the first of them lowest. */
static inline uint64_t decimal_load(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

/* The number whose eight digits are the bytes of `word`, lowest first: joins them in pairs, fours and eights.
 */
static inline uint64_t decimal_join(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    return (word * 10000 + (word >> 32)) & 0xffffffffU;
}

/* Appends a run of digits to *value, which wraps past 19 of them. Returns the end of the run. */
static inline const char *decimal_digits(const char *text, uint64_t *value)
{
    for (;; text += 8) {
        uint64_t word = decimal_load(text) ^ 0x3030303030303030U;
        /* A byte above 9 has its top bit set, at the latest once 0x76 is added. */
        uint64_t others = ((word + 0x7676767676767676U) | word) & 0x8080808080808080U;
        if (others) {
            unsigned count = (unsigned)__builtin_ctzll(others) / 8;
            *value = *value * decimal_powers[count] + decimal_join(word << (63 - 8 * count) << 1);
            return text + count;
        }
        *value = *value * decimal_powers[8] + decimal_join(word);
    }
}

/* digits x 10^exponent for the numbers that one operation on doubles cannot round. Their unsigned text runs
 * from `start` to `end`, and has `length` digits. */
double decimal_round(uint64_t digits, int64_t exponent, size_t length, const char *start, const char *end);

/* Reads [sign] digits [mark digits] [e [sign] digits]. Returns the end of the number, or NULL if there is
 * none. A number beyond the range of doubles is infinite. */
static inline __attribute__((always_inline)) const char *decimal_scan(const char *text, char mark,
                                                                      double *out)
{
    uint64_t negative = *text == '-', digits = 0;
    const char *start = text + (negative | (*text == '+')), *end = decimal_digits(start, &digits);
    size_t length = (size_t)(end - start);
    int64_t exponent = 0;
    if (*end == mark) {
        const char *fraction = end + 1;
        end = decimal_digits(fraction, &digits);
        exponent = fraction - end;
        length += (size_t)(end - fraction);
    }
    if (!length)
        return NULL;
    if ((*end | 0x20) == 'e' && is_digit(end[1 + (end[1] == '-' || end[1] == '+')])) {
        int64_t sign = end[1] == '-' ? -1 : 1, power = 0;
        for (end += is_digit(end[1]) ? 1 : 2; is_digit(*end); end++)
            power = power < 1000000000 ? power * 10 + (*end - '0') : power;
        exponent += sign * power;
    }
    double value;
    if (length <= 19 && digits <= 1ULL << 53 && exponent <= 0 && exponent >= -22)
        value = (double)(int64_t)digits / decimal_exact_powers[-exponent];
    else
        value = decimal_round(digits, exponent, length, start, end);
    /* Signs are random in real data, so a branch would be mispredicted. */
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits |= negative << 63;
    memcpy(out, &bits, sizeof bits);
    return end;
}

/* Whether all of this text, which needs no padding, is one finite number. */
bool decimal_parse(const char *text, size_t length, double *out);
