/* CSR matrices in HDF5: a group of `data`, `indices` and `indptr` with a `shape`, as SciPy and AnnData name
 * them. */
#include "base/memory.h"
#include "formats/csr.h"
#include "formats/hdf5/array.h"
#include <string.h>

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
    csr_check_shape(from, name, shape, err);
    bool by_columns = is_by_columns(group, err);
    H5Gclose(group);
    csr_arrays *matrix = failed(err) ? NULL : allocate(1, sizeof *matrix, err);
    if (!matrix)
        return err->status;
    from->format = &hdf5_sparse_format;
    from->state = matrix;
    open_member(file, name, "data", from, rules, &matrix->data, err);
    open_member(file, name, "indices", from, rules, &matrix->indices, err);
    open_member(file, name, "indptr", from, rules, &matrix->pointers, err);
    if (by_columns || (matrix->pointers.rows - 1 != shape[0] && matrix->pointers.rows - 1 == shape[1]))
        fail(err, EASGD_ERR_INPUT, "%s: %s is stored by columns (CSC); write it after tocsr()", path, name);
    return csr_adopt(from, name, shape, err);
}

const format hdf5_sparse_format = {
    .name = "HDF5", .scan = csr_scan, .read = csr_read, .rest = csr_rest, .close = csr_close};
