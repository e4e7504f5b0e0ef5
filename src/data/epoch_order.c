/* From positions to row numbers. */
#include "data/epoch_order.h"

#include "base/memory.h"
#include "base/random.h"

enum { STRING_ROWS = 8, STRINGS_IN_TURN = 32 };

/* `order` shuffles strings of `length` rows. The few rows after the last string come last. */
static inline uint64_t row_at(const shuffle *order, uint64_t length, uint64_t place)
{
    if (length == 1)
        return shuffle_at(order, place);
    if (place >= order->count * length)
        return place;
    uint64_t first = place / (STRINGS_IN_TURN * length) * STRINGS_IN_TURN, within = place - first * length;
    uint64_t strings = MIN(STRINGS_IN_TURN, order->count - first);
    return shuffle_at(order, first + within % strings) * length + within / strings;
}

static inline void rows_at(uint64_t seed, uint64_t rows, uint64_t length, uint64_t first, size_t count,
                           int64_t *out)
{
    uint64_t epoch = first / rows, place = first % rows;
    for (size_t done = 0; done < count; epoch++, place = 0) {
        shuffle order = shuffle_start(rows / length, seed, "deal", epoch);
        for (; done < count && place < rows; place++)
            out[done++] = (int64_t)row_at(&order, length, place);
    }
}

void epoch_order_rows(uint64_t seed, int64_t rows, int64_t first, size_t count, int64_t *out)
{
    rows_at(seed, (uint64_t)rows, 1, (uint64_t)first, count, out);
}

void epoch_order_strings(uint64_t seed, int64_t rows, int64_t first, size_t count, int64_t *out)
{
    rows_at(seed, (uint64_t)rows, STRING_ROWS, (uint64_t)first, count, out);
}
