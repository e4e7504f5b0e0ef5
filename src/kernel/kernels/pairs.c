/* Rounds numbers to pairs of bfloat16, for a product that takes two of them at a time. */
#include "base/memory.h"
#include "kernel/matrix.h"

void pair_rows(size_t count, const real *a, const real *b, real *to)
{
    size_t j = 0;
    for (; b && j + LANES <= count; j += LANES)
        store(to + j, pair_lanes(load(a + j), load(b + j)));
    for (; j < count; j += LANES) {
        size_t lanes = MIN(count - j, LANES);
        store_first(to + j, pair_lanes(load_first(a + j, lanes), b ? load_first(b + j, lanes) : splat(0)),
                    lanes);
    }
}

/* The pairs of an odd number of values before them leave `to` on no float's boundary. */
INLINE void store_pairs(void *to, size_t first, vector pairs)
{
    memcpy((uint16_t *)to + first, &pairs, sizeof pairs);
}

void pair_columns(size_t count, const real *from, void *to)
{
    size_t j = 0;
    for (; j + 2 * LANES <= count; j += 2 * LANES)
        store_pairs(to, j, pair_neighbours(load(from + j), load(from + j + LANES)));
    size_t first = MIN(count - j, LANES), second = count - j - first;
    if (first > 0)
        store_pairs(to, j,
                    pair_neighbours(load_first(from + j, first), load_first(from + j + first, second)));
}
