/* Counting what a column holds, to decide what it is. Tallies of different rows add up. */
#pragma once

#include "data/dates/date_survey.h"
#include "data/dictionary.h"
#include "data/number_extent.h"

/* Starts zeroed. */
typedef struct tally {
    struct tally_counts {
        int64_t numbers, texts, missing;
        int64_t overflows;     /* values that found a dictionary full */
        int64_t padded;        /* whole numbers with a leading zero, while there are no fractions */
        bool fractions;        /* whether any number is not whole */
        double sum, sum_error; /* together good to about 30 digits, so the order of additions does not show */
        number_extent extent;
    } counts;
    dictionary words;   /* distinct texts, with their uses */
    dictionary values;  /* distinct numbers, as the bytes of doubles; only labels keep them */
    uint8_t *sketch;    /* a HyperLogLog of the values that overflowed, or NULL */
    date_survey *dates; /* NULL unless some cell may be one */
} tally;

/* Knuth's two-sum. */
static inline void tally_add_to_sum(tally *column, double value)
{
    double before = column->counts.sum, sum = before + value, added = sum - before;
    column->counts.sum_error += (before - (sum - added)) + (value - added);
    column->counts.sum = sum;
}

static inline void tally_number(tally *column, double value)
{
    column->counts.numbers++;
    tally_add_to_sum(column, value);
    number_extent_add(&column->counts.extent, value);
    /* Every double from 2^52 up is whole. */
    if (!column->counts.fractions)
        column->counts.fractions = value > -0x1p52 && value < 0x1p52 && value != (double)(int64_t)value;
}

/* The same for a number that comes so many times. */
void tally_numbers(tally *column, double value, int64_t uses);

/* Adds uses to one of the tally's dictionaries, which stops growing when it has `most` words. */
void tally_remember(tally *column, dictionary *among, const void *word, size_t length, int64_t uses,
                    size_t most, error *err);

/* Gives it a survey, if it has none. False when memory is short. */
bool tally_start_dates(tally *column, error *err);

/* About how many different words it has met, to within a few percent even if its dictionary is full. */
double tally_estimate_words(const tally *column);

/* Bytes on their way between ranks. Starts zeroed. */
typedef struct parcel {
    char *bytes;
    size_t size, capacity, taken;
} parcel;

void parcel_put(parcel *box, const void *data, size_t size, error *err);
void parcel_take(parcel *box, void *data, size_t size);

void tally_pack(const tally *column, parcel *box, error *err);

/* Adds the next tally in the parcel to this one. */
void tally_merge(tally *column, parcel *box, size_t most, error *err);

/* Whether it is a column of numbers with a few cells gone wrong, which must not pass for categories. */
bool tally_is_flawed_numbers(const tally *column, size_t distinct, size_t distinct_texts);

/* Whether it holds names or free text, in which few values repeat. */
bool tally_is_identifier(const tally *column, size_t distinct);

void tally_free(tally *column);
