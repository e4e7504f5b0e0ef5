/* The rows of a matrix in compressed sparse rows. */
#include "formats/csr.h"

#include "base/memory.h"
#include "data/input_limits.h"
#include <string.h>

enum { POINTERS_AT_ONCE = 1 << 16 };

easgd_status csr_check_shape(source *from, const char *name, const int64_t sizes[2], error *err)
{
    from->empty = !sizes[0] && sizes[1];
    if (sizes[0] < 1 || sizes[1] < 1 || sizes[1] > MAX_FEATURES)
        fail(err, EASGD_ERR_INPUT, "%s: %s is %lld x %lld; it needs a row, and from 1 to %d columns",
             from->file.path, name, (long long)sizes[0], (long long)sizes[1], MAX_FEATURES);
    return err->status;
}

easgd_status csr_adopt(source *from, const char *name, const int64_t sizes[2], error *err)
{
    const csr_arrays *matrix = from->state;
    if (matrix->pointers.rows - 1 != sizes[0] || matrix->data.rows != matrix->indices.rows)
        fail(err, EASGD_ERR_INPUT, "%s: in %s, the lengths of data, indices and indptr do not fit the shape",
             from->file.path, name);
    from->rows = sizes[0];
    from->width = (size_t)sizes[1];
    from->sparse = true;
    from->compressed = matrix->data.compressed;
    from->type = array_natural_type(&matrix->data) == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    return err->status;
}

/* Reads count + 1 pointers, refusing any that falls or leaves the entries. */
static easgd_status read_pointers(csr_arrays *matrix, int64_t first, size_t count, int64_t *out, error *err)
{
    char place[ERROR_MESSAGE_SIZE];
    array_read(&matrix->pointers, first, count + 1, ELEMENT_I64, out, err);
    for (size_t i = 0; i <= count && !failed(err); i++)
        if (out[i] < (i ? out[i - 1] : 0) || out[i] > matrix->data.rows || (out[i] && !first && !i))
            fail(err, EASGD_ERR_INPUT, "%s is %lld; pointers must rise from 0 to at most %lld",
                 array_place(&matrix->pointers, first + (int64_t)i, -1, place), (long long)out[i],
                 (long long)matrix->data.rows);
    return err->status;
}

easgd_status csr_scan(source *from, const reading *rules, int64_t start, int64_t end, scan_result *found,
                      error *err)
{
    (void)start, (void)end;
    csr_arrays *matrix = from->state;
    int64_t *pointers = allocate(POINTERS_AT_ONCE + 1, sizeof *pointers, err);
    /* A chunk that spans several storage chunks wastes little on the two that it shares with its neighbours.
     */
    int64_t wanted = MAX((int64_t)rules->chunk_bytes / 8,
                         MIN(4 * matrix->data.storage_chunk_rows, (int64_t)rules->chunk_bytes));
    chunk part = {0};
    for (int64_t first = 0; first < from->rows && !failed(err); first += POINTERS_AT_ONCE) {
        size_t count = (size_t)MIN(from->rows - first, POINTERS_AT_ONCE);
        read_pointers(matrix, first, count, pointers, err);
        for (size_t i = 0; i < count && !failed(err); i++) {
            part.entries += pointers[i + 1] - pointers[i];
            if (2 * ++part.rows + part.entries >= wanted || part.offset + part.rows == from->rows) {
                scan_add_chunk(found, &part, err);
                part = (chunk){.offset = part.offset + part.rows};
            }
        }
    }
    free(pointers);
    return err->status;
}

static void take_row(source *from, int64_t first, size_t count, const int64_t *indices, const char *values,
                     row_buffer *out, error *err)
{
    csr_arrays *matrix = from->state;
    size_t start = (size_t)out->starts[out->count], size = element_size(out->type), bad = count;
    char place[ERROR_MESSAGE_SIZE];
    for (size_t k = count; k--;) {
        bad = (uint64_t)indices[k] < from->width ? bad : k;
        out->columns[start + k] = (int32_t)indices[k];
    }
    if (bad < count)
        fail(err, EASGD_ERR_INPUT, "%s is %lld, outside the %zu columns of the shape",
             array_place(&matrix->indices, first + (int64_t)bad, -1, place), (long long)indices[bad],
             from->width);
    else if ((bad = find_not_finite(count, out->type, values)) < count)
        fail(err, EASGD_ERR_INPUT, "%s is NaN or infinite; every value must be finite",
             array_place(&matrix->data, first + (int64_t)bad, -1, place));
    if (failed(err))
        return;
    /* The values are in place, unless an earlier row has shrunk. */
    if (values != (char *)out->values + start * size)
        memmove((char *)out->values + start * size, values, count * size);
    row_buffer_end_row(out, count, err);
}

easgd_status csr_read(source *from, const reading *rules, const chunk *part, row_buffer *out, error *err)
{
    (void)rules;
    csr_arrays *matrix = from->state;
    size_t rows = (size_t)part->rows, size = element_size(out->type);
    int64_t *pointers = allocate(rows + 1 + (size_t)part->entries, sizeof *pointers, err);
    if (!pointers)
        return err->status;
    int64_t *indices = pointers + rows + 1;
    char *values = (char *)out->values + (size_t)out->starts[out->count] * size;
    if (!read_pointers(matrix, part->first, rows, pointers, err) &&
        pointers[rows] - pointers[0] != part->entries)
        fail(err, EASGD_ERR_INPUT, "%s changed while it was being read", from->file.path);
    if (!failed(err) &&
        !array_read(&matrix->indices, pointers[0], (size_t)part->entries, ELEMENT_I64, indices, err))
        array_read(&matrix->data, pointers[0], (size_t)part->entries, out->type, values, err);
    for (size_t i = 0; i < rows && !failed(err); i++) {
        size_t at = (size_t)(pointers[i] - pointers[0]);
        take_row(from, pointers[i], (size_t)(pointers[i + 1] - pointers[i]), indices + at, values + at * size,
                 out, err);
    }
    free(pointers);
    return err->status;
}

static void each_array(source *from, void (*act)(array *))
{
    csr_arrays *matrix = from->state;
    act(&matrix->data);
    act(&matrix->indices);
    act(&matrix->pointers);
}

void csr_rest(source *from) { each_array(from, array_rest); }
void csr_close(source *from) { each_array(from, array_free); }
