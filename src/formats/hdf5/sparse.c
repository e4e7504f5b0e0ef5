/* CSR matrices in HDF5: a group of `data`, `indices` and `indptr` with a `shape`, as SciPy and AnnData name
 * them. */
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/hdf5/array.h"
#include <string.h>

enum { POINTERS_AT_ONCE = 1 << 16 };

typedef struct sparse_group {
    array data, indices, pointers;
} sparse_group;

bool hdf5_sparse_shape(hid_t group, int64_t sizes[2])
{
    const char *name = H5Aexists(group, "h5sparse_shape") > 0 ? "h5sparse_shape" : "shape";
    bool attribute = H5Aexists(group, name) > 0;
    hid_t object = attribute ? H5Aopen(group, name, H5P_DEFAULT) : H5Dopen2(group, name, H5P_DEFAULT);
    if (object < 0)
        return false;
    hid_t space = attribute ? H5Aget_space(object) : H5Dget_space(object);
    bool read = H5Sget_simple_extent_npoints(space) == 2 &&
                (attribute ? H5Aread(object, H5T_NATIVE_INT64, sizes)
                           : H5Dread(object, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, sizes)) >= 0;
    H5Sclose(space);
    attribute ? H5Aclose(object) : H5Dclose(object);
    return read;
}

static bool is_by_columns(hid_t group, error *err)
{
    static const char *const attributes[] = {"encoding-type", "h5sparse_format", "format"};
    bool by_columns = false;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        char *text = hdf5_string_attribute(group, attributes[i], err);
        by_columns |= text && !strncmp(text, "csc", 3);
        free(text);
    }
    return by_columns;
}

static void open_member(hid_t file, const char *group, const char *member, const source *from,
                        const reading *rules, array *out, error *err)
{
    char *name = failed(err) ? NULL : text_format(err, "%s/%s", group, member);
    if (name && !hdf5_array_open(file, &from->file, name, rules->memory / 16, false, out, err) &&
        (out->rank != 1 || out->item.kind > (strcmp(member, "data") ? ITEM_SIGNED : ITEM_FLOAT)))
        fail(err, EASGD_ERR_INPUT, "%s: %s is not a vector of the numbers that CSR calls for",
             from->file.path, name);
    if (out->incomplete)
        fail(err, EASGD_ERR_INPUT, "%s: parts of %s were never written", from->file.path, name);
    free(name);
}

easgd_status hdf5_sparse_open(hid_t file, const char *name, source *from, const reading *rules, error *err)
{
    const char *path = from->file.path;
    hid_t group = H5Gopen2(file, name, H5P_DEFAULT);
    int64_t shape[2] = {0};
    if (H5Aexists(group, "MATLAB_sparse") > 0)
        fail(err, EASGD_ERR_INPUT,
             "%s: %s is a sparse MATLAB matrix, stored by columns; save full(A), or write a Matrix Market "
             "file",
             path, name);
    else if (hdf5_object_type(group, "indptr") != H5I_DATASET || !hdf5_sparse_shape(group, shape))
        fail(err, EASGD_ERR_INPUT,
             "%s: %s is a group, but not a CSR matrix with data, indices, indptr and a shape", path, name);
    else if (shape[0] < 1 || shape[1] < 1 || shape[1] > MAX_FEATURES)
        fail(err, EASGD_ERR_INPUT, "%s: %s is %lld x %lld; it needs a row, and from 1 to %d columns", path,
             name, (long long)shape[0], (long long)shape[1], MAX_FEATURES);
    from->empty = !shape[0] && shape[1];
    bool by_columns = is_by_columns(group, err);
    H5Gclose(group);
    sparse_group *matrix = failed(err) ? NULL : allocate(1, sizeof *matrix, err);
    if (!matrix)
        return err->status;
    from->format = &hdf5_sparse_format;
    from->state = matrix;
    open_member(file, name, "data", from, rules, &matrix->data, err);
    open_member(file, name, "indices", from, rules, &matrix->indices, err);
    open_member(file, name, "indptr", from, rules, &matrix->pointers, err);
    if (by_columns || (matrix->pointers.rows - 1 != shape[0] && matrix->pointers.rows - 1 == shape[1]))
        fail(err, EASGD_ERR_INPUT, "%s: %s is stored by columns (CSC); write it after tocsr()", path, name);
    if (matrix->pointers.rows - 1 != shape[0] || matrix->data.rows != matrix->indices.rows)
        fail(err, EASGD_ERR_INPUT, "%s: in %s, the lengths of data, indices and indptr do not fit the shape",
             path, name);
    from->rows = shape[0];
    from->width = (size_t)shape[1];
    from->sparse = true;
    from->compressed = matrix->data.compressed;
    from->type = array_natural_type(&matrix->data) == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    return err->status;
}

/* Reads count + 1 pointers, refusing any that falls or leaves the entries. */
static easgd_status read_pointers(sparse_group *matrix, int64_t first, size_t count, int64_t *out, error *err)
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

static easgd_status sparse_scan(source *from, const reading *rules, int64_t start, int64_t end,
                                scan_result *found, error *err)
{
    (void)start, (void)end;
    sparse_group *matrix = from->state;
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
    sparse_group *matrix = from->state;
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

static easgd_status sparse_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                                error *err)
{
    (void)rules;
    sparse_group *matrix = from->state;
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
    sparse_group *matrix = from->state;
    act(&matrix->data);
    act(&matrix->indices);
    act(&matrix->pointers);
}

static void sparse_rest(source *from) { each_array(from, array_rest); }
static void sparse_close(source *from) { each_array(from, array_free); }

const format hdf5_sparse_format = {
    .name = "HDF5", .scan = sparse_scan, .read = sparse_read, .rest = sparse_rest, .close = sparse_close};
