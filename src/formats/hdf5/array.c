/* Describing and reading HDF5 datasets. One that is a plain run of bytes is read without the library. */
#include "formats/hdf5/array.h"
#include "base/memory.h"
#include "formats/hdf5/storage.h"
#include <math.h>
#include <string.h>

enum { CHUNK_CACHE_SLOTS = 10007, STRINGS_AT_ONCE = 1 << 14 };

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

/* A new type: that of the dataset, or of the array's member of it. */
static hid_t stored_type(hid_t dataset, const array *items)
{
    hid_t whole = H5Dget_type(dataset);
    if (!items->member)
        return whole;
    hid_t type = H5Tget_member_type(whole, (unsigned)H5Tget_member_index(whole, items->member));
    H5Tclose(whole);
    return type;
}

/* A new type that reads the array's items as `item`: for a member, records of that alone. */
static hid_t reading_type(const array *items, hid_t item)
{
    if (!items->member)
        return H5Tcopy(item);
    hsize_t sizes[H5S_MAX_RANK];
    hid_t stored = stored_type(items->handle, items);
    int rank = H5Tget_class(stored) == H5T_ARRAY ? H5Tget_array_dims2(stored, sizes) : 0;
    hid_t member = rank > 0 ? H5Tarray_create2(item, (unsigned)rank, sizes) : H5Tcopy(item);
    hid_t record = H5Tcreate(H5T_COMPOUND, H5Tget_size(member));
    H5Tinsert(record, items->member, 0, member);
    H5Tclose(member);
    H5Tclose(stored);
    return record;
}

static void hdf5_rest(array *from)
{
    if (from->handle > 0) {
        hdf5_enter();
        H5Dclose(from->handle);
        hdf5_leave();
    }
    from->handle = 0;
    from->sources_read = 0;
}

/* Reads `count` rows, and puts them at row `place` of the `total` in memory. */
static void read_slab(array *items, int64_t first, size_t count, size_t place, size_t total, hid_t item,
                      void *out, error *err)
{
    hid_t space = H5Dget_space(open_dataset(items, err)), type = reading_type(items, item);
    hsize_t start[ARRAY_MAX_RANK] = {0}, target[ARRAY_MAX_RANK] = {0}, sizes[ARRAY_MAX_RANK];
    int axis = items->column_major ? items->rank - 1 : 0;
    bool same_shape = H5Sget_simple_extent_ndims(space) == items->rank;
    for (int k = 0; k < items->rank; k++)
        sizes[items->column_major ? items->rank - 1 - k : k] = (hsize_t)items->sizes[k];
    sizes[axis] = total;
    hid_t memory = H5Screate_simple(items->rank, sizes, NULL);
    start[axis] = (hsize_t)first;
    target[axis] = place;
    sizes[axis] = count;
    if (count < total)
        H5Sselect_hyperslab(memory, H5S_SELECT_SET, target, NULL, sizes, NULL);
    if (!same_shape || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, sizes, NULL) < 0 ||
        H5Dread(items->handle, type, memory, space, H5P_DEFAULT, out) < 0)
        fail(err, EASGD_ERR_INPUT, "%s: cannot read %s from row %lld on; the file is damaged",
             items->file.path, items->name, (long long)first);
    H5Sclose(memory);
    H5Tclose(type);
    H5Sclose(space);
}

/* A virtual dataset keeps every source open that it has read, so one of many is read in steps and reopened.
 */
static easgd_status read_rows(array *items, int64_t first, size_t count, hid_t type, void *out, error *err)
{
    size_t limit = items->source_rows.count ? hdf5_open_source_limit() : 0;
    for (size_t done = 0, step; (step = count - done) && !failed(err); done += step) {
        int64_t row = first + (int64_t)done;
        size_t sources = 0;
        while (items->source_rows.count > limit &&
               (sources = row_ranges_touching(&items->source_rows, row, row + (int64_t)step)) > limit &&
               step > 1)
            step /= 2;
        if (sources > limit)
            return fail(err, EASGD_ERR_INPUT,
                        "%s: one row of %s takes its values from %zu sources, too many to hold open; raise "
                        "'ulimit -n' to %zu",
                        items->file.path, items->name, sources, 4 * sources);
        if (items->sources_read + sources > limit)
            hdf5_rest(items);
        items->sources_read += sources;
        read_slab(items, row, step, done, count, type, out, err);
    }
    return err->status;
}

static easgd_status hdf5_fetch(array *from, int64_t first, size_t count, void *out, error *err)
{
    hdf5_enter();
    hid_t type = from->item.kind >= ITEM_RECORD ? stored_type(open_dataset(from, err), from)
                                                : memory_type(&from->item);
    read_rows(from, first, count, type, out, err);
    H5Tclose(type);
    hdf5_leave();
    return err->status;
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
    array_take_codes(items, codes);
}

easgd_status hdf5_array_code_strings(array *items, error *err)
{
    hid_t type = stored_type(open_dataset(items, err), items);
    if (H5Tis_variable_str(type) > 0 && items->width == 1)
        code_variable_strings(items, type, err);
    else
        array_code_strings(items, err);
    H5Tclose(type);
    return err->status;
}

/* As h5py writes one. */
static bool is_boolean(hid_t type)
{
    return H5Tget_class(type) == H5T_ENUM && H5Tget_member_index(type, "TRUE") >= 0;
}

/* Adds the names of an enumeration, and its values with the number of each one's name in place of the uses.
 */
static void list_enumeration(hid_t type, dictionary *names, dictionary *values, error *err)
{
    hid_t base = H5Tget_super(type);
    for (int i = 0; i < H5Tget_nmembers(type) && !failed(err); i++) {
        char *name = H5Tget_member_name(type, (unsigned)i);
        int64_t value = 0;
        H5Tget_member_value(type, (unsigned)i, &value);
        H5Tconvert(base, H5T_NATIVE_INT64, 1, &value, NULL, H5P_DEFAULT);
        dictionary_add(values, &value, sizeof value, dictionary_add(names, name, strlen(name), 0, err), err);
        H5free_memory(name);
    }
    H5Tclose(base);
}

easgd_status hdf5_array_code_enumeration(array *items, error *err)
{
    hid_t type = stored_type(open_dataset(items, err), items);
    if (H5Tget_class(type) == H5T_ENUM && !is_boolean(type) && items->width == 1 &&
        H5Tget_size(type) <= sizeof(int64_t)) {
        dictionary values = {0};
        size_t rows = (size_t)items->rows;
        int64_t *stored = allocate(rows, sizeof *stored, err);
        int32_t *codes = allocate(rows, sizeof *codes, err);
        list_enumeration(type, &items->names, &values, err);
        if (!failed(err))
            array_read(items, 0, rows, ELEMENT_I64, stored, err);
        for (size_t i = 0; i < rows && !failed(err); i++) {
            int64_t at = dictionary_find(&values, &stored[i], sizeof *stored);
            codes[i] = at < 0 ? -1 : (int32_t)values.words[at].uses;
        }
        array_take_codes(items, codes);
        dictionary_free(&values);
        free(stored);
    }
    H5Tclose(type);
    return err->status;
}

/* Chooses the format in which items are read. Those of unusual size go through float64. */
static bool choose_item(hid_t type, item_format *out)
{
    size_t size = H5Tget_size(type);
    H5T_class_t class = H5Tget_class(type);
    bool integer = class == H5T_INTEGER || class == H5T_ENUM;
    bool boolean = is_boolean(type);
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
    hsize_t storage_chunk[ARRAY_MAX_RANK] = {0};
    if (H5Pget_layout(creation) == H5D_CHUNKED &&
        H5Pget_chunk(creation, ARRAY_MAX_RANK, storage_chunk) == out->rank)
        out->storage_chunk_rows = (int64_t)storage_chunk[out->column_major ? out->rank - 1 : 0];
    out->compressed = H5Pget_nfilters(creation) > 0;
    /* The cache need hold only the storage chunks of one band of rows, which may overhang the other axes. */
    double band_bytes = (double)H5Tget_size(type);
    for (int k = 0; out->storage_chunk_rows && k < out->rank; k++) {
        double side = (double)storage_chunk[out->column_major ? out->rank - 1 - k : k];
        band_bytes *= k ? side * ceil((double)out->sizes[k] / side) : side;
    }
    out->cache_bytes = (size_t)MIN((double)out->cache_bytes, band_bytes);
    /* An external link leads to another file, in which the offset would be. */
    char holder_path[OPTION_TEXT_SIZE] = "";
    H5Fget_name(holder, holder_path, sizeof holder_path);
    haddr_t offset = H5Dget_offset(dataset);
    int64_t bytes = out->rows * (int64_t)(out->width * out->item.size);
    hid_t wanted = out->item.kind == ITEM_UTF8     ? H5Tcopy(H5T_NATIVE_UINT8)
                   : out->item.kind == ITEM_RECORD ? H5Tcopy(type)
                                                   : memory_type(&out->item);
    if (H5Pget_layout(creation) == H5D_CONTIGUOUS && !out->member && !strcmp(holder_path, out->file.path) &&
        H5Tequal(type, wanted) > 0 && H5Dget_storage_size(dataset) == (hsize_t)bytes &&
        offset <= (haddr_t)out->file.size && bytes <= out->file.size - (int64_t)offset)
        out->offset = (int64_t)offset;
    else
        out->access = &through_library;
    H5Tclose(wanted);
    H5Fclose(holder);
    H5Pclose(creation);
}

/* Takes over the type of a member, and returns that of its numbers. */
static hid_t unwrap_member(hid_t type, array *out)
{
    hsize_t sizes[H5S_MAX_RANK];
    if (H5Tget_class(type) != H5T_ARRAY)
        return type;
    for (int k = H5Tget_array_dims2(type, sizes); k-- > 0;)
        out->width *= sizes[k];
    hid_t inner = H5Tget_super(type);
    H5Tclose(type);
    return inner;
}

static void describe_dataset(hid_t dataset, bool transposed, bool packed, array *out, error *err)
{
    hid_t type = stored_type(dataset, out), space = H5Dget_space(dataset);
    char *matlab_class = hdf5_string_attribute(dataset, "MATLAB_class", err);
    const char *obstacle = hdf5_matlab_obstacle(dataset, err);
    hsize_t sizes[ARRAY_MAX_RANK];
    out->rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    for (int k = 0; k < out->rank; k++)
        out->sizes[k] = (int64_t)sizes[k];
    if (transposed != (matlab_class != NULL))
        array_transpose(out);
    if (obstacle)
        fail(err, EASGD_ERR_INPUT, "%s: %s is %s", out->file.path, out->name, obstacle);
    else if (out->rank < 1 || H5Aexists(dataset, "MATLAB_empty") > 0)
        fail(err, EASGD_ERR_INPUT, "%s: %s is empty or a single value, not an array", out->file.path,
             out->name);
    out->item.size = H5Tget_size(type);
    if (!failed(err) && !array_measure(out, err) && out->member)
        type = unwrap_member(type, out);
    if (packed && H5Tget_class(type) == H5T_COMPOUND && H5Tdetect_class(type, H5T_VLEN) <= 0 &&
        H5Tdetect_class(type, H5T_STRING) <= 0)
        out->item.kind = ITEM_RECORD;
    else if (!choose_item(type, &out->item) || (matlab_class && !strcmp(matlab_class, "char")))
        fail(err, EASGD_ERR_INPUT,
             "%s: %s%s%s holds records, complex numbers, cells or characters; it must be an array of real "
             "numbers",
             out->file.path, out->name, out->member ? "/" : "", out->member ? out->member : "");
    if (!failed(err) && !hdf5_check_storage(dataset, out, err))
        describe_storage(dataset, type, out);
    if (!failed(err) && !out->member && out->item.kind < ITEM_RECORD)
        hdf5_read_packing(dataset, out, err);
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
                             bool transposed, array *out, error *err)
{
    const char *member = hdf5_member_in(file, name);
    int length = member ? (int)(member - 1 - name) : (int)strlen(name);
    *out = (array){.file = {.path = input->path, .size = input->size, .version = input->version},
                   .cache_bytes = cache_bytes,
                   .name = text_format(err, "%s%.*s", *name == '/' ? "" : "/", length, name),
                   .member = member ? text_format(err, "%s", member) : NULL};
    if (failed(err))
        return err->status;
    hid_t dataset = H5Dopen2(file, out->name, H5P_DEFAULT);
    if (dataset < 0)
        return hdf5_object_type(file, name) == H5I_BADID && H5Lexists(file, name, H5P_DEFAULT) > 0
                   ? hdf5_fail_unreadable(input->path, name, err)
                   : fail(err, EASGD_ERR_INPUT, "%s: %s is not a dataset", input->path, name);
    describe_dataset(dataset, transposed, hdf5_is_packed(file, name), out, err);
    H5Dclose(dataset);
    return err->status;
}
