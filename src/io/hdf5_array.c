/* Describing and reading HDF5 datasets. One that is a plain run of bytes is read without the library. */
#include "io/hdf5_array.h"
#include "base/file.h"
#include "base/memory.h"
#include <limits.h>
#include <math.h>
#include <string.h>

enum { CHUNK_CACHE_SLOTS = 10007, STRINGS_AT_ONCE = 1 << 14 };

H5I_type_t hdf5_object_type(hid_t file, const char *path)
{
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0)
        return H5I_BADID;
    H5I_type_t type = H5Iget_type(object);
    H5Oclose(object);
    return type;
}

char *hdf5_read_string(hid_t object, error *err)
{
    bool attribute = H5Iget_type(object) == H5I_ATTR;
    hid_t type = attribute ? H5Aget_type(object) : H5Dget_type(object);
    hid_t space = attribute ? H5Aget_space(object) : H5Dget_space(object);
    char *text = NULL, *variable = NULL;
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1) {
        void *into = H5Tis_variable_str(type) > 0 ? (void *)&variable
                                                  : (text = allocate(H5Tget_size(type) + 1, 1, err));
        if (into && attribute)
            H5Aread(object, type, into);
        else if (into)
            H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, into);
    }
    if (variable)
        text = text_format(err, "%s", variable);
    H5free_memory(variable);
    H5Sclose(space);
    H5Tclose(type);
    return text;
}

char *hdf5_string_attribute(hid_t object, const char *name, error *err)
{
    if (H5Aexists(object, name) <= 0)
        return NULL;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    char *text = hdf5_read_string(attribute, err);
    H5Aclose(attribute);
    return text;
}

const char *hdf5_missing_filter(hid_t dataset, char out[NUMBER_TEXT_SIZE])
{
    static const struct {
        H5Z_filter_t id;
        const char *name;
    } filter_names[] = {{4, "SZIP"},      {305, "LZO"},         {307, "bzip2"},
                        {32001, "Blosc"}, {32004, "LZ4"},       {32008, "Bitshuffle"},
                        {32013, "ZFP"},   {32015, "Zstandard"}, {32026, "Blosc2"}};
    hid_t creation = H5Dget_create_plist(dataset);
    H5Z_filter_t missing = 0;
    for (int i = 0; i < H5Pget_nfilters(creation) && !missing; i++) {
        H5Z_filter_t id = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        missing = H5Zfilter_avail(id) > 0 ? 0 : id;
    }
    H5Pclose(creation);
    if (!missing)
        return NULL;
    snprintf(out, NUMBER_TEXT_SIZE, "filter %d", missing);
    for (size_t i = 0; i < COUNT_OF(filter_names); i++)
        if (filter_names[i].id == missing)
            snprintf(out, NUMBER_TEXT_SIZE, "%s (filter %d)", filter_names[i].name, missing);
    return out;
}

/* A new type, in which items of this format are read. */
static hid_t memory_type(const item_format *item)
{
    const hid_t integers[][4] = {
        [ITEM_UNSIGNED] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64},
        [ITEM_SIGNED] = {H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32, H5T_NATIVE_INT64}};
    if (item->kind != ITEM_FLOAT)
        return H5Tcopy(integers[item->kind][__builtin_ctzll(item->size)]);
    hid_t type = H5Tcopy(item->size == 8 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT);
    if (item->size == 2) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

static hid_t open_dataset(array *items, error *err)
{
    hid_t file = items->handle > 0 ? H5I_INVALID_HID : hdf5_open_file(items->file.path, err);
    if (file >= 0) {
        hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
        H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, items->cache_bytes, 1);
        items->handle = H5Dopen2(file, items->name, access);
        H5Pclose(access);
        H5Fclose(file);
    }
    return items->handle;
}

static easgd_status read_rows(array *items, int64_t first, size_t count, hid_t type, void *out, error *err)
{
    hid_t space = H5Dget_space(open_dataset(items, err));
    hsize_t start[ARRAY_MAX_RANK] = {0}, sizes[ARRAY_MAX_RANK];
    int axis = items->column_major ? items->rank - 1 : 0;
    bool same_shape = H5Sget_simple_extent_ndims(space) == items->rank;
    for (int k = 0; k < items->rank; k++)
        sizes[items->column_major ? items->rank - 1 - k : k] = (hsize_t)items->sizes[k];
    start[axis] = (hsize_t)first;
    sizes[axis] = count;
    hid_t memory = H5Screate_simple(items->rank, sizes, NULL);
    if (!same_shape || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, sizes, NULL) < 0 ||
        H5Dread(items->handle, type, memory, space, H5P_DEFAULT, out) < 0)
        fail(err, EASGD_ERR_INPUT, "%s: cannot read %s from row %lld on; the file is damaged",
             items->file.path, items->name, (long long)first);
    H5Sclose(memory);
    H5Sclose(space);
    return err->status;
}

static easgd_status hdf5_fetch(array *from, int64_t first, size_t count, void *out, error *err)
{
    hdf5_enter();
    hid_t type =
        from->item.kind == ITEM_UTF8 ? H5Dget_type(open_dataset(from, err)) : memory_type(&from->item);
    read_rows(from, first, count, type, out, err);
    H5Tclose(type);
    hdf5_leave();
    return err->status;
}

static void hdf5_rest(array *from)
{
    if (from->handle > 0) {
        hdf5_enter();
        H5Dclose(from->handle);
        hdf5_leave();
    }
    from->handle = 0;
}

static const array_access through_library = {.fetch = hdf5_fetch, .rest = hdf5_rest};

static void code_variable_strings(array *items, hid_t type, error *err)
{
    size_t rows = (size_t)items->rows;
    int32_t *codes = allocate(rows, sizeof *codes, err);
    char **strings = allocate(STRINGS_AT_ONCE, sizeof *strings, err);
    for (size_t first = 0; first < rows && !failed(err); first += STRINGS_AT_ONCE) {
        size_t count = MIN(rows - first, STRINGS_AT_ONCE);
        if (read_rows(items, (int64_t)first, count, type, (void *)strings, err))
            break;
        for (size_t i = 0; i < count; i++) {
            const char *text = strings[i] ? strings[i] : "";
            codes[first + i] = (int32_t)dictionary_add(&items->names, text, strlen(text), 1, err);
            H5free_memory(strings[i]);
        }
    }
    free((void *)strings);
    items->memory = codes;
    items->item = (item_format){.kind = ITEM_SIGNED, .size = sizeof *codes};
    items->coded = true;
}

easgd_status hdf5_array_code_strings(array *items, error *err)
{
    hid_t type = H5Dget_type(open_dataset(items, err));
    if (H5Tis_variable_str(type) > 0 && items->width == 1)
        code_variable_strings(items, type, err);
    else
        array_code_strings(items, err);
    H5Tclose(type);
    return err->status;
}

/* Chooses the format in which items are read. Those of unusual size go through float64. */
static bool choose_item(hid_t type, item_format *out)
{
    size_t size = H5Tget_size(type);
    H5T_class_t class = H5Tget_class(type);
    bool integer = class == H5T_INTEGER || class == H5T_ENUM;
    bool boolean = class == H5T_ENUM && H5Tget_member_index(type, "TRUE") >= 0; /* as h5py writes one */
    if (class == H5T_STRING)
        *out = (item_format){.kind = ITEM_UTF8, .size = size};
    else if (integer && (size == 1 || size == 2 || size == 4 || size == 8))
        *out = (item_format){
            .kind = boolean || H5Tget_sign(type) == H5T_SGN_NONE ? ITEM_UNSIGNED : ITEM_SIGNED, .size = size};
    else if (class == H5T_FLOAT && size <= 4)
        *out = (item_format){.kind = ITEM_FLOAT, .size = size == 2 && H5Tget_ebias(type) == 15 ? 2 : 4};
    else
        *out = (item_format){.kind = ITEM_FLOAT, .size = 8};
    return size && (integer || class == H5T_FLOAT || class == H5T_STRING);
}

static void describe_storage(hid_t dataset, hid_t type, array *out)
{
    hid_t creation = H5Dget_create_plist(dataset), holder = H5Iget_file_id(dataset);
    hsize_t chunk[ARRAY_MAX_RANK] = {0};
    if (H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, ARRAY_MAX_RANK, chunk) == out->rank)
        out->chunk_rows = (int64_t)chunk[out->column_major ? out->rank - 1 : 0];
    /* The cache need hold only the chunks of one band of rows, which may overhang the other axes. */
    double band_bytes = (double)H5Tget_size(type);
    for (int k = 0; out->chunk_rows && k < out->rank; k++) {
        double side = (double)chunk[out->column_major ? out->rank - 1 - k : k];
        band_bytes *= k ? side * ceil((double)out->sizes[k] / side) : side;
    }
    out->cache_bytes = (size_t)MIN((double)out->cache_bytes, band_bytes);
    /* An external link leads to another file, in which the offset would be. */
    char holder_path[OPTION_TEXT_SIZE] = "";
    H5Fget_name(holder, holder_path, sizeof holder_path);
    haddr_t offset = H5Dget_offset(dataset);
    int64_t bytes = out->rows * (int64_t)(out->width * out->item.size);
    hid_t wanted = out->item.kind == ITEM_UTF8 ? H5Tcopy(H5T_NATIVE_UINT8) : memory_type(&out->item);
    if (H5Pget_layout(creation) == H5D_CONTIGUOUS && !strcmp(holder_path, out->file.path) &&
        H5Tequal(type, wanted) > 0 && H5Dget_storage_size(dataset) == (hsize_t)bytes &&
        offset <= (haddr_t)out->file.size && bytes <= out->file.size - (int64_t)offset)
        out->offset = (int64_t)offset;
    else
        out->access = &through_library;
    H5Tclose(wanted);
    H5Fclose(holder);
    H5Pclose(creation);
}

/* HDF5 reads zeros in place of a virtual dataset's missing file. It looks in the working folder, beside the
 * file, and under HDF5_VDS_PREFIX; a name with % stands for a series. */
static void check_virtual_sources(hid_t dataset, const array *items, error *err)
{
    hid_t creation = H5Dget_create_plist(dataset);
    const char *path = items->file.path, *slash = strrchr(path, '/');
    size_t count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL && !getenv("HDF5_VDS_PREFIX"))
        H5Pget_virtual_count(creation, &count);
    for (size_t i = 0; i < count && !failed(err); i++) {
        char name[PATH_MAX] = "";
        H5Pget_virtual_filename(creation, i, name, sizeof name);
        char *beside = text_format(err, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path,
                                   *name == '/' ? strrchr(name, '/') + 1 : name);
        if (beside && !strchr(name, '%') && !file_exists(name) && !file_exists(beside))
            fail(err, EASGD_ERR_INPUT, "%s: %s takes its values from %s, which is missing", path, items->name,
                 name);
        free(beside);
    }
    H5Pclose(creation);
}

static void describe_dataset(hid_t dataset, array *out, error *err)
{
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    char *matlab_class = hdf5_string_attribute(dataset, "MATLAB_class", err), filter[NUMBER_TEXT_SIZE];
    hsize_t sizes[ARRAY_MAX_RANK];
    out->rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    out->column_major = matlab_class;
    for (int k = 0; k < out->rank; k++)
        out->sizes[k] = (int64_t)sizes[out->column_major ? out->rank - 1 - k : k];
    if (out->rank < 1 || H5Aexists(dataset, "MATLAB_empty") > 0)
        fail(err, EASGD_ERR_INPUT, "%s: %s is empty or a single value, not an array", out->file.path,
             out->name);
    else if (!choose_item(type, &out->item) || (matlab_class && !strcmp(matlab_class, "char")))
        fail(
            err, EASGD_ERR_INPUT,
            "%s: %s holds records, complex numbers, cells or characters; it must be an array of real numbers",
            out->file.path, out->name);
    else if (hdf5_missing_filter(dataset, filter))
        fail(err, EASGD_ERR_INPUT,
             "%s: %s is compressed with %s, which this HDF5 lacks; set HDF5_PLUGIN_PATH to a folder with "
             "that plugin, or write the file with gzip or LZF",
             out->file.path, out->name, filter);
    else if (!array_measure(out, err))
        describe_storage(dataset, type, out);
    check_virtual_sources(dataset, out, err);
    free(matlab_class);
    H5Sclose(space);
    H5Tclose(type);
}

easgd_status hdf5_fail_unreadable(const char *path, const char *name, error *err)
{
    return fail(
        err, EASGD_ERR_INPUT,
        "%s: %s is damaged, a link to nothing, or too new for HDF5 %d.%d; if h5py wrote it, leave out "
        "libver='latest'",
        path, name, H5_VERS_MAJOR, H5_VERS_MINOR);
}

easgd_status hdf5_array_open(hid_t file, const input_file *input, const char *name, size_t cache_bytes,
                             array *out, error *err)
{
    *out = (array){.file = {.path = input->path, .size = input->size},
                   .cache_bytes = cache_bytes,
                   .name = text_format(err, "%s%s", *name == '/' ? "" : "/", name)};
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    if (dataset < 0)
        return hdf5_object_type(file, name) == H5I_BADID && H5Lexists(file, name, H5P_DEFAULT) > 0
                   ? hdf5_fail_unreadable(input->path, name, err)
                   : fail(err, EASGD_ERR_INPUT, "%s: %s is not a dataset", input->path, name);
    if (!failed(err))
        describe_dataset(dataset, out, err);
    H5Dclose(dataset);
    return err->status;
}
