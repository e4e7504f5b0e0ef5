/* Growing rows, and copying between types and between dense and sparse. */
#include "data/row_buffer.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

enum { ROWS_AHEAD = 12 };

/* Makes room for exactly `count` items. An array that is reserved once, as a large one is, stays aligned. */
static bool resize(void *array_address, size_t count, size_t size, error *err)
{
    void *array;
    memcpy(&array, array_address, sizeof array);
    array = array ? reallocarray(array, MAX(count, 1), MAX(size, 1)) : allocate_unzeroed(count, size, err);
    if (!array)
        return !fail(err, EASGD_ERR_MEMORY, "out of memory: cannot hold %.0f MiB of rows",
                     (double)count * (double)size / (1 << 20));
    memcpy(array_address, &array, sizeof array);
    return true;
}

easgd_status row_buffer_reserve(row_buffer *buffer, size_t rows, size_t entries, error *err)
{
    size_t size = element_size(buffer->type), needed = buffer->count + rows;
    if (needed > buffer->row_capacity || !buffer->row_capacity) {
        size_t capacity = MAX(needed, buffer->row_capacity + buffer->row_capacity / 2 + 1);
        if ((buffer->labelled &&
             !resize(&buffer->labels, capacity, label_width(buffer->layout) * sizeof(double), err)) ||
            !(buffer->sparse ? resize(&buffer->starts, capacity + 1, sizeof(int64_t), err)
                             : resize(&buffer->values, capacity, buffer->width * size, err)))
            return err->status;
        buffer->row_capacity = capacity;
    }
    if (!buffer->sparse)
        return err->status;
    if (!buffer->count)
        buffer->starts[0] = 0;
    needed = (size_t)buffer->starts[buffer->count] + entries;
    if (needed > buffer->entry_capacity || !buffer->entry_capacity) {
        size_t capacity = MAX(needed, buffer->entry_capacity + buffer->entry_capacity / 2 + 1);
        if (resize(&buffer->values, capacity, size, err) &&
            resize(&buffer->columns, capacity, sizeof(int32_t), err))
            buffer->entry_capacity = capacity;
    }
    return err->status;
}

static void append_labels(row_buffer *buffer, const row_block *from, size_t row)
{
    double *to = row_buffer_labels(buffer, buffer->count);
    size_t count = label_count(buffer->layout), present = from->labels ? label_count(from->layout) : 0;
    for (size_t k = 0; k < count; k++)
        to[k] = k < present ? row_labels(from, row)[k] : NAN;
    if (buffer->layout.weighted)
        to[count] = from->labels ? row_weight(from, row) : 1;
}

/* Appends one row, for which there is room. */
static void append_row(row_buffer *buffer, const row_block *from, size_t row)
{
    size_t start = row_block_start(from, row), entries = row_block_start(from, row + 1) - start;
    size_t from_size = element_size(from->type), size = element_size(buffer->type);
    const char *values = (const char *)from->values + start * from_size;
    size_t at = buffer->sparse ? (size_t)buffer->starts[buffer->count] : buffer->count * buffer->width;
    char *to = (char *)buffer->values + at * size;
    if (from->starts && !buffer->sparse) {
        memset(to, 0, buffer->width * size);
        for (size_t k = 0; k < entries; k++)
            elements_convert(1, from->type, values + k * from_size, buffer->type,
                             to + (size_t)from->columns[start + k] * size);
    } else {
        elements_convert(entries, from->type, values, buffer->type, to);
    }
    if (buffer->sparse) {
        if (from->starts)
            memcpy(buffer->columns + at, from->columns + start, entries * sizeof(int32_t));
        for (size_t k = 0; !from->starts && k < entries; k++)
            buffer->columns[at + k] = (int32_t)k;
        buffer->starts[buffer->count + 1] = (int64_t)(at + entries);
    }
    if (buffer->labelled)
        append_labels(buffer, from, row);
    buffer->count++;
}

/* A short row takes two moves that may overlap, and no call. */
static inline void copy_row(size_t size, const char *from, char *to)
{
#pragma GCC unroll 4
    for (size_t move = 4; move <= 32; move *= 2)
        if (size >= move && size <= 2 * move) {
            memcpy(to, from, move);
            memcpy(to + size - move, from + size - move, move);
            return;
        }
    memcpy(to, from, size);
}

/* For dense rows in the buffer's own type and layout, for which there is room. They are often so short that
 * to ask all this of each would take longer than the copy. */
static void append_alike(row_buffer *buffer, const batch *rows)
{
    enum { AHEAD = 2 * ROWS_AHEAD };
    const batch some = *rows;
    const char *from = some.block->values;
    size_t size = buffer->width * element_size(buffer->type);
    char *to = (char *)buffer->values + buffer->count * size;
    size_t labels = buffer->labelled ? label_width(buffer->layout) : 0;
    const double *labels_from = some.block->labels;
    double *labels_to = labels ? row_buffer_labels(buffer, buffer->count) : NULL;
    for (size_t i = 0; i < some.count; i++, to += size) {
        if (some.rows && i + AHEAD < some.count) {
            size_t later = (size_t)some.rows[i + AHEAD];
            __builtin_prefetch(from + later * size);
            __builtin_prefetch(from + later * size + MIN(size, 64));
            if (labels)
                __builtin_prefetch(labels_from + later * labels);
        }
        size_t row = batch_row(&some, i);
        copy_row(size, from + row * size, to);
        if (labels == 1)
            labels_to[i] = labels_from[row];
        else if (labels)
            memcpy(labels_to + i * labels, labels_from + row * labels, labels * sizeof *labels_to);
    }
    buffer->count += some.count;
}

static bool is_alike(const row_buffer *buffer, const row_block *from)
{
    return !buffer->sparse && !from->starts && buffer->type == from->type && buffer->width == from->width &&
           (!buffer->labelled || (from->labels && label_count(buffer->layout) == label_count(from->layout) &&
                                  buffer->layout.weighted == from->layout.weighted));
}

easgd_status row_buffer_append(row_buffer *buffer, const batch *rows, error *err)
{
    size_t entries = 0;
    for (size_t i = 0; buffer->sparse && i < rows->count; i++) {
        size_t row = rows->rows ? (size_t)rows->rows[i] : i;
        entries += row_block_start(rows->block, row + 1) - row_block_start(rows->block, row);
    }
    if (row_buffer_reserve(buffer, rows->count, entries, err))
        return err->status;
    if (rows->count && is_alike(buffer, rows->block)) {
        append_alike(buffer, rows);
        return EASGD_OK;
    }
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->rows && i + ROWS_AHEAD < rows->count)
            row_block_prefetch(rows->block, (size_t)rows->rows[i + ROWS_AHEAD]);
        append_row(buffer, rows->block, rows->rows ? (size_t)rows->rows[i] : i);
    }
    return EASGD_OK;
}

typedef struct sparse_entry {
    int32_t column;
    uint32_t place;
    double value;
} sparse_entry;

static int compare_entries(const void *a, const void *b)
{
    const sparse_entry *left = a, *right = b;
    if (left->column != right->column)
        return left->column < right->column ? -1 : 1;
    return left->place < right->place ? -1 : 1;
}

/* Returns the number of distinct columns. */
static size_t sort_entries(size_t count, int32_t *columns, element_type type, void *values, error *err)
{
    float *singles = values;
    double *doubles = values;
    sparse_entry *entries = allocate(count, sizeof *entries, err);
    if (!entries)
        return 0;
    for (size_t k = 0; k < count; k++)
        entries[k] = (sparse_entry){columns[k], (uint32_t)k, type == ELEMENT_F32 ? singles[k] : doubles[k]};
    qsort(entries, count, sizeof *entries, compare_entries);
    size_t kept = 0;
    for (size_t k = 0; k < count; kept++) {
        double sum = 0;
        for (columns[kept] = entries[k].column; k < count && entries[k].column == columns[kept]; k++)
            sum += entries[k].value;
        if (type == ELEMENT_F32)
            singles[kept] = (float)sum;
        else
            doubles[kept] = sum;
    }
    free(entries);
    return kept;
}

easgd_status row_buffer_end_row(row_buffer *buffer, size_t entries, error *err)
{
    size_t start = (size_t)buffer->starts[buffer->count];
    int32_t *columns = buffer->columns + start;
    int disorder = 0;
    for (size_t k = 1; k < entries; k++)
        disorder |= columns[k] <= columns[k - 1];
    if (disorder)
        entries = sort_entries(entries, columns, buffer->type,
                               (char *)buffer->values + start * element_size(buffer->type), err);
    while (entries && (size_t)columns[entries - 1] >= buffer->width)
        entries--;
    buffer->starts[++buffer->count] = (int64_t)(start + entries);
    return err->status;
}

row_block row_buffer_view(const row_buffer *buffer)
{
    return (row_block){.count = buffer->count,
                       .width = buffer->width,
                       .type = buffer->type,
                       .values = buffer->values,
                       .starts = buffer->starts,
                       .columns = buffer->columns,
                       .labels = buffer->labels,
                       .layout = buffer->layout};
}

void row_buffer_free(row_buffer *buffer)
{
    free(buffer->values);
    free(buffer->starts);
    free(buffer->columns);
    free(buffer->labels);
    *buffer = (row_buffer){.width = buffer->width,
                           .type = buffer->type,
                           .sparse = buffer->sparse,
                           .labelled = buffer->labelled,
                           .layout = buffer->layout};
}
