/* From positions to row numbers. */
#include "data/epoch_order.h"

#include "base/memory.h"
#include "base/random.h"

enum { STRING_ROWS = 8, STRINGS_IN_TURN = 32 };

/* Each of these writes the rows at up to `count` places of an epoch, and returns how many. */
static size_t single_rows(const shuffle *order, uint64_t place, size_t count, int64_t *out)
{
    for (size_t k = 0; k < count; k++)
        out[k] = (int64_t)(place + k);
    if (order)
        shuffle_each(order, count, out);
    return count;
}

/* `order` shuffles the strings, and some at a time give their rows in turn. The few rows after the last
 * string come last. */
static size_t rows_of_strings(const shuffle *order, uint64_t place, size_t count, int64_t *out)
{
    if (place >= order->count * STRING_ROWS)
        return single_rows(NULL, place, count, out);
    uint64_t first = place / STRINGS_IN_TURN / STRING_ROWS * STRINGS_IN_TURN,
             within = place - first * STRING_ROWS;
    size_t strings = MIN(STRINGS_IN_TURN, order->count - first);
    int64_t numbers[STRINGS_IN_TURN];
    single_rows(order, first, strings, numbers);
    count = MIN(count, strings * STRING_ROWS - within);
    for (size_t k = 0, string = within % strings, depth = within / strings; k < count; k++) {
        out[k] = numbers[string] * STRING_ROWS + (int64_t)depth;
        depth += ++string == strings;
        string = string == strings ? 0 : string;
    }
    return count;
}

static inline void rows_at(uint64_t seed, uint64_t rows, uint64_t length, uint64_t first, size_t count,
                           int64_t *out)
{
    for (size_t done = 0; done < count;) {
        uint64_t epoch = (first + done) / rows, place = (first + done) % rows;
        shuffle order = shuffle_start(rows / length, seed, "deal", epoch);
        done += (length == 1 ? single_rows : rows_of_strings)(&order, place, MIN(count - done, rows - place),
                                                              out + done);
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
