/* From positions to row numbers. */
#include "data/deal.h"

#include "base/random.h"

void deal_rows(uint64_t seed, int64_t rows, int64_t first, size_t count, int64_t *out)
{
    uint64_t epoch = (uint64_t)(first / rows), place = (uint64_t)(first % rows);
    for (size_t done = 0; done < count; epoch++, place = 0) {
        shuffle order = shuffle_start((uint64_t)rows, seed, "deal", epoch);
        for (; done < count && place < order.count; place++)
            out[done++] = (int64_t)shuffle_at(&order, place);
    }
}
