/* Exact rounding of long decimal numbers, in 128-bit integers where they suffice and by strtod elsewhere. */
#include "data/decimal.h"
#include "base/text.h"
#include <math.h>
#include <stdio.h>

__extension__ typedef unsigned __int128 wide;

/* 5^27 is the last power below 2^63. No more than 768 digits bear on how a double rounds. */
enum { LARGEST_POWER = 27, DECIDING_DIGITS = 800 };

static uint64_t power_of_five(int exponent)
{
    static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t high[] = {1, 390625, 152587890625, 59604644775390625};
    return low[exponent % 8] * high[exponent / 8];
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* digits / (5^k 2^k). The quotient has at least 62 bits, and its last one also records a remainder, so the
 * conversion to 53 bits rounds as if all were there. */
static double divide(uint64_t digits, int k)
{
    uint64_t divisor = power_of_five(k);
    int digits_shift = __builtin_clzll(digits), divisor_shift = __builtin_clzll(divisor);
    wide dividend = (wide)(digits << digits_shift) << 62;
    divisor <<= divisor_shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (wide)quotient * divisor != dividend;
    return (double)(int64_t)quotient * power_of_two(divisor_shift - digits_shift - 62 - k);
}

/* Rewrites the number without its mark, which may be a comma, and with a bounded number of digits. */
static double round_by_library(int64_t exponent, const char *start, const char *end)
{
    char text[DECIDING_DIGITS + NUMBER_TEXT_SIZE] = "0";
    size_t length = 1;
    for (; start < end && (*start | 0x20) != 'e'; start++) {
        if (!is_digit(*start) || (length == 1 && *start == '0'))
            continue;
        if (length < DECIDING_DIGITS) {
            text[length++] = *start;
        } else {
            exponent++;
            if (*start != '0')
                text[length - 1] = '1';
        }
    }
    snprintf(text + length, NUMBER_TEXT_SIZE, "e%lld", (long long)exponent);
    return number_parse(text, NULL);
}

double decimal_round(uint64_t digits, int64_t exponent, size_t length, const char *start, const char *end)
{
    for (const char *at = start; length > 19 && (*at == '0' || !is_digit(*at)); at++)
        length -= *at == '0';
    if (length > 19 || exponent > LARGEST_POWER || exponent < -LARGEST_POWER)
        return round_by_library(exponent, start, end);
    if (exponent >= 0)
        return (double)((wide)digits * power_of_five((int)exponent)) * power_of_two((int)exponent);
    return digits ? divide(digits, (int)-exponent) : 0;
}

bool decimal_parse(const char *text, size_t length, double *out)
{
    char padded[400 + DECIMAL_PADDING];
    if (length > sizeof padded - DECIMAL_PADDING)
        return false;
    memcpy(padded, text, length);
    memset(padded + length, 0, DECIMAL_PADDING);
    return decimal_scan(padded, '.', out) == padded + length && isfinite(*out);
}
