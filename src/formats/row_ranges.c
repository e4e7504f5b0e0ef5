/* Growing, inverting and counting lists of runs of rows. */
#include "formats/row_ranges.h"
#include "base/memory.h"

void row_ranges_add(row_ranges *ranges, int64_t first, int64_t end, error *err)
{
    if (first < end &&
        reserve(&ranges->items, &ranges->capacity, ranges->count + 1, sizeof *ranges->items, err))
        ranges->items[ranges->count++] = (struct row_range){first, end};
}

static int compare_ranges(const void *a, const void *b)
{
    const struct row_range *left = a, *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

row_ranges row_ranges_invert(const row_ranges *ranges, int64_t rows, error *err)
{
    row_ranges sorted = {0}, out = {0};
    for (size_t i = 0; i < ranges->count; i++)
        row_ranges_add(&sorted, ranges->items[i].first, MIN(ranges->items[i].end, rows), err);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_ranges);
    int64_t reached = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        row_ranges_add(&out, reached, sorted.items[i].first, err);
        reached = MAX(reached, sorted.items[i].end);
    }
    row_ranges_add(&out, reached, rows, err);
    free(sorted.items);
    return out;
}

size_t row_ranges_touching(const row_ranges *ranges, int64_t first, int64_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < ranges->count; i++)
        count += ranges->items[i].first < end && ranges->items[i].end > first;
    return count;
}

int64_t row_ranges_rows(const row_ranges *ranges)
{
    int64_t rows = 0;
    for (size_t i = 0; i < ranges->count; i++)
        rows += ranges->items[i].end - ranges->items[i].first;
    return rows;
}
