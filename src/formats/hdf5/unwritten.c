/* Judging rows that were never written: refusing them, or telling of them. */
#include "base/memory.h"
#include "formats/hdf5/storage.h"
#include <math.h>
#include <string.h>

enum { VALUES_AT_ONCE = 1 << 12, FEWEST_BLANK_ROWS = 8 };

/* Adds the rows of which the array has any value. */
static void add_written(const array *items, row_ranges *written, error *err)
{
    row_ranges own = row_ranges_invert(&items->unwritten, items->rows, err);
    for (size_t i = 0; i < own.count; i++)
        row_ranges_add(written, own.items[i].first, own.items[i].end, err);
    free(own.items);
}

static int64_t count_unwritten(const row_ranges *written, int64_t rows, error *err)
{
    row_ranges unwritten = row_ranges_invert(written, rows, err);
    int64_t count = row_ranges_rows(&unwritten);
    free(unwritten.items);
    return count;
}

/* Whether the rows hold only zeros, missing values or empty strings. */
static bool is_blank_range(array *items, int64_t first, int64_t end, error *err)
{
    int64_t step = (int64_t)MAX(1, VALUES_AT_ONCE / MAX(items->width, 1));
    double *values = allocate((size_t)step * items->width, sizeof *values, err);
    bool blank = true;
    for (int64_t row = first; row < end && blank && !failed(err); row += step) {
        size_t count = (size_t)MIN(step, end - row);
        array_read(items, row, count, ELEMENT_F64, values, err);
        for (size_t i = 0; i < count * items->width; i++) {
            bool named = items->coded && values[i] >= 0 && values[i] < (double)items->names.count;
            blank &= items->coded ? named && !items->names.words[(size_t)values[i]].length
                                  : values[i] == 0 || isnan(values[i]);
        }
    }
    free(values);
    return blank && !failed(err);
}

/* Labels in larger storage chunks than their rows, or in none, have storage where nothing was written. */
static bool are_blank(array *labels, const row_ranges *ranges, error *err)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (!is_blank_range(labels, ranges->items[i].first, ranges->items[i].end, err))
            return false;
    return true;
}

/* Without storage chunks, HDF5 keeps no record of what was written, and a writer that stopped leaves only
 * zeros. */
static void tell_blank_end(array *features, size_t count, array *labels, const logger *logs, error *err)
{
    int64_t rows = features->rows, first = rows;
    for (int64_t step = 1; step;) {
        bool blank = step <= first && is_blank_range(labels, first - step, first, err);
        for (size_t i = 0; i < count && blank; i++)
            blank = is_blank_range(&features[i], first - step, first, err);
        first -= blank ? step : 0;
        step = blank ? 2 * step : step / 2;
    }
    if (rows - first >= FEWEST_BLANK_ROWS)
        log_note(logs,
                 "%s: the last %lld rows of %s and their labels are all zeros, as if they were never written",
                 features->file.path, (long long)(rows - first), features->name);
}

static void tell_incomplete(const array *items, const logger *logs)
{
    for (size_t i = 0; i < items->part_count; i++)
        tell_incomplete(&items->parts[i], logs);
    if (items->incomplete)
        log_note(
            logs,
            "%s: parts of %s were never written, %lld whole rows among them, and read as its fill value or 0",
            items->file.path, items->name, (long long)row_ranges_rows(&items->unwritten));
}

easgd_status hdf5_check_written(array *features, size_t count, array *labels, const logger *logs, error *err)
{
    int64_t rows = features->rows, absent = 0;
    row_ranges written = {0};
    for (size_t i = 0; i < count; i++)
        add_written(&features[i], &written, err);
    row_ranges unwritten = row_ranges_invert(&written, rows, err);
    if (unwritten.count && labels->present && labels->rows == rows) {
        add_written(labels, &written, err);
        absent = are_blank(labels, &unwritten, err) ? row_ranges_rows(&unwritten)
                                                    : count_unwritten(&written, rows, err);
    }
    if (absent)
        fail(err, EASGD_ERR_INPUT,
             "%s: %lld of the %lld rows of %s were never written, and nor were their labels; finish the "
             "file, or "
             "resize its datasets",
             features->file.path, (long long)absent, (long long)rows, features->name);
    for (size_t i = 0; i <= count && !failed(err); i++)
        if (i == count || !i || strcmp(features[i].name, features[i - 1].name) != 0)
            tell_incomplete(i < count ? &features[i] : labels, logs);
    if (!failed(err) && !features->storage_chunk_rows && labels->present && labels->rows == rows)
        tell_blank_end(features, count, labels, logs, err);
    free(written.items);
    free(unwritten.items);
    return err->status;
}
