/* Splitting rows at random into two sides, by formula, so that the split needs no table.
 *
 * The rows are cut into as many even strata as the smaller side has rows, and one row is drawn from each. So
 * the sizes are exact, and a file that is sorted by label gives both sides the same mix. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct row_subset {
    int64_t total, strata;
    bool drawn; /* the rows that were drawn, or else all the others */
    uint64_t key;
    uint64_t turn;                   /* sides that differ only in this draw other rows of each stratum */
    const struct row_subset *within; /* the side whose rows were split again; NULL if they are all rows */
} row_subset;

/* With `held` of the `total` rows set aside: those rows if `held_side`, otherwise the rest. */
row_subset subset_split(int64_t total, int64_t held, uint64_t seed, bool held_side);

/* The same for the rows of one side, which must outlive the result. */
row_subset subset_split_again(const row_subset *within, int64_t held, uint64_t seed, bool held_side);

int64_t subset_size(const row_subset *side);

/* The number, among all rows, of the side's row `place`. It rises with the place. */
int64_t subset_row(const row_subset *side, int64_t place);

/* How many of the side's rows come before `row`, which may be the total. */
int64_t subset_before(const row_subset *side, int64_t row);

/* floor(count x part / parts), which cannot overflow. */
static inline int64_t share_start(int64_t count, int64_t part, int64_t parts)
{
    int64_t product = 0; /* a wide division takes several times as long */
    return __builtin_mul_overflow(count, part, &product)
               ? (int64_t)(__extension__(__int128) count * part / parts)
               : product / parts;
}

/* The part whose share holds `item`. */
static inline int64_t share_holding(int64_t count, int64_t item, int64_t parts)
{
    int64_t product = 0;
    return __builtin_mul_overflow(item + 1, parts, &product)
               ? (int64_t)((__extension__(__int128)(item + 1) * parts - 1) / count)
               : (product - 1) / count;
}
