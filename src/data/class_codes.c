/* Judging whole numbers by how many there are, by their histogram, and by their name. */
#include "data/class_codes.h"
#include "base/memory.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

/* How many standard deviations of sampling noise make a feature of a histogram real. */
static const double SIGNIFICANT_RISE = 3.5, SIGNIFICANT_UNEVENNESS = 2.5;

typedef struct histogram {
    const dictionary *values;
    const double *sorted;
} histogram;

static double rows_at(const histogram *bins, size_t bin)
{
    return (double)bins->values->words[dictionary_find(bins->values, &bins->sorted[bin], sizeof(double))]
        .uses;
}

static size_t find_peak(const histogram *bins, size_t first)
{
    size_t peak = first;
    for (size_t bin = first + 1; bin < bins->values->count; bin++)
        peak = rows_at(bins, bin) > rows_at(bins, peak) ? bin : peak;
    return peak;
}

/* Whether it never rises again on the way from one bin to another. The square root of a number of rows has a
 * variance of 1/4. */
static bool falls(const histogram *bins, size_t from, size_t to)
{
    double lowest = sqrt(rows_at(bins, from));
    while (from != to) {
        from = from < to ? from + 1 : from - 1;
        double height = sqrt(rows_at(bins, from));
        if (height - lowest > SIGNIFICANT_RISE * sqrt(0.5))
            return false;
        lowest = fmin(lowest, height);
    }
    return true;
}

/* Pearson's test against equally common values. */
static bool is_uneven(const histogram *bins, double rows)
{
    double expected = rows / (double)bins->values->count, freedom = (double)bins->values->count - 1, sum = 0;
    for (size_t bin = 0; bin < bins->values->count; bin++)
        sum += pow(rows_at(bins, bin) - expected, 2) / expected;
    return sum > freedom + SIGNIFICANT_UNEVENNESS * sqrt(2 * freedom);
}

/* The variance over the mean. It is 1 for Poisson counts, and far less for grades that crowd around one
 * value. */
static double dispersion(const histogram *bins, double rows)
{
    double mean = 0, variance = 0;
    for (size_t bin = 0; bin < bins->values->count; bin++)
        mean += bins->sorted[bin] * rows_at(bins, bin) / rows;
    for (size_t bin = 0; bin < bins->values->count; bin++)
        variance += pow(bins->sorted[bin] - mean, 2) * rows_at(bins, bin) / rows;
    return variance / mean;
}

/* Counts have no upper end: they fall from one peak until the largest is in a handful of rows. The sizes of
 * classes have no such order. Zero may be a peak of its own, where there are enough values to tell. */
static bool is_spread_as_counts(const histogram *bins, double rows)
{
    size_t last = bins->values->count - 1, first = bins->sorted[0] == 0 && last >= 6;
    size_t peak = find_peak(bins, first);
    bool enough = last >= 4;
    bool thins_out = rows_at(bins, last) <= fmin(5 + sqrt(rows) / 4, rows_at(bins, find_peak(bins, 0)) / 4);
    return enough && bins->sorted[0] >= 0 && thins_out && falls(bins, peak, first) &&
           falls(bins, peak, last) && is_uneven(bins, rows) && dispersion(bins, rows) > 0.25;
}

/* Whether one of the words stands by itself in the name, as in "n_visits", "Visit count" or "visitCount". */
static bool has_word(const char *name, const char *const *words)
{
    for (; name && *words; words++)
        for (const char *at = name; (at = strcasestr(at, *words)); at++) {
            const unsigned char *start = (const unsigned char *)at, *end = start + strlen(*words);
            bool begins = at == name || !isalpha(start[-1]) || (islower(start[-1]) && isupper(*start));
            if (begins && (!isalpha(*end) || (islower(end[-1]) && isupper(*end))))
                return true;
        }
    return false;
}

bool could_be_codes(const tally *seen)
{
    size_t distinct = seen->values.count, rows = (size_t)seen->counts.numbers;
    if (seen->counts.texts || seen->counts.overflows || seen->counts.fractions)
        return false;
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < distinct; i++) {
        double value;
        memcpy(&value, dictionary_text(&seen->values, i), sizeof value);
        least = fmin(least, value);
        most = fmax(most, value);
    }
    bool consecutive = (least == 0 || least == 1) && most - least == (double)(distinct - 1);
    if (distinct <= FEW_CLASSES)
        return consecutive || distinct <= 2 || rows >= 3 * distinct;
    return consecutive && rows >= 4 * distinct;
}

number_kind number_kind_of(const tally *seen, const double *sorted, const char *name)
{
    static const char *const class_words[] = {"class", "classes", "label", "labels", "category",
                                              "type",  "code",    "id",    NULL};
    static const char *const count_words[] = {"count",     "counts",   "cnt", "number of",
                                              "number_of", "quantity", "qty", NULL};
    if (!could_be_codes(seen))
        return NUMBERS_AMOUNTS;
    /* Words among numbers are spellings such as 007. */
    if (seen->values.count <= 2 || seen->words.count || has_word(name, class_words))
        return NUMBERS_CODES;
    bool named = has_word(name, count_words) ||
                 (name && (!strncasecmp(name, "n_", 2) || !strncasecmp(name, "num_", 4)));
    return named || is_spread_as_counts(&(histogram){&seen->values, sorted}, (double)seen->counts.numbers)
               ? NUMBERS_COUNTS
               : NUMBERS_CODES;
}
