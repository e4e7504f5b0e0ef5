/* The arithmetic of a split by strata. */
#include "data/holdout.h"
#include "base/random.h"

row_subset subset_split(int64_t total, int64_t held, uint64_t seed, bool held_side)
{
    random_stream stream = random_start(seed, "holdout", 0);
    bool draw_held = held <= total - held;
    return (row_subset){.total = total,
                        .strata = draw_held ? held : total - held,
                        .drawn = draw_held == held_side,
                        .key = random_bits(&stream)};
}

row_subset subset_split_again(const row_subset *within, int64_t held, uint64_t seed, bool held_side)
{
    row_subset side = subset_split(subset_size(within), held, random_mix(~seed), held_side);
    side.within = within;
    return side;
}

int64_t subset_size(const row_subset *side)
{
    return side->drawn ? side->strata : side->total - side->strata;
}

static int64_t drawn_row(const row_subset *side, int64_t stratum)
{
    int64_t first = share_start(side->total, stratum, side->strata);
    uint64_t size = (uint64_t)(share_start(side->total, stratum + 1, side->strata) - first);
    return first +
           (int64_t)((random_mix(side->key + (uint64_t)stratum * 0x9e3779b97f4a7c15U) + side->turn) % size);
}

static int64_t row_within(const row_subset *side, int64_t place)
{
    if (side->drawn)
        return drawn_row(side, place);
    if (!side->strata)
        return place;
    int64_t stratum = share_holding(side->total - side->strata, place, side->strata), row = place + stratum;
    return row + (row >= drawn_row(side, stratum));
}

int64_t subset_row(const row_subset *side, int64_t place)
{
    place = row_within(side, place);
    return side->within ? row_within(side->within, place) : place;
}

static int64_t before_within(const row_subset *side, int64_t row)
{
    int64_t drawn = side->strata;
    if (side->strata && row < side->total) {
        int64_t stratum = share_holding(side->total, row, side->strata);
        drawn = stratum + (drawn_row(side, stratum) < row);
    }
    return side->drawn ? drawn : row - drawn;
}

int64_t subset_before(const row_subset *side, int64_t row)
{
    return before_within(side, side->within ? before_within(side->within, row) : row);
}
