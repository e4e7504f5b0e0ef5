/* The small things that readers ask of HDF5's objects: strings, attributes, filters and members. */
#include "formats/hdf5/objects.h"
#include "base/memory.h"
#include <limits.h>
#include <math.h>
#include <string.h>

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

const char *hdf5_matlab_obstacle(hid_t object, error *err)
{
    char *class = hdf5_string_attribute(object, "MATLAB_class", err);
    bool table = class && text_ends_with(class, "table");
    free(class);
    if (table)
        return "a MATLAB table: save table2array(T), or write it with writetable";
    return H5Aexists(object, "MATLAB_object_decode") > 0
               ? "a MATLAB object, such as a string or a categorical: save it as numbers"
               : NULL;
}

bool hdf5_is_records(hid_t type)
{
    bool complex = H5Tget_nmembers(type) == 2 &&
                   ((H5Tget_member_index(type, "r") == 0 && H5Tget_member_index(type, "i") == 1) ||
                    (H5Tget_member_index(type, "real") == 0 && H5Tget_member_index(type, "imag") == 1));
    return H5Tget_class(type) == H5T_COMPOUND && !complex;
}

void hdf5_list_members(hid_t file, const char *path, text_list *out, error *err)
{
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT), type = H5Dget_type(dataset);
    for (int i = 0, count = hdf5_is_records(type) ? H5Tget_nmembers(type) : 0; i < count; i++) {
        char *member = H5Tget_member_name(type, (unsigned)i);
        text_list_take(out, text_format(err, "%s/%s", path, member), err);
        H5free_memory(member);
    }
    H5Tclose(type);
    H5Dclose(dataset);
}

const char *hdf5_member_in(hid_t file, const char *name)
{
    const char *member = NULL;
    for (const char *slash = name; *slash && !member && (slash = strchr(slash + 1, '/'));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)(slash - name), name);
        hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT), type = H5Dget_type(dataset);
        if (H5Tget_class(type) == H5T_COMPOUND && H5Tget_member_index(type, slash + 1) >= 0)
            member = slash + 1;
        H5Tclose(type);
        H5Dclose(dataset);
    }
    return member;
}

/* Returns how many numbers the attribute has: 0 if it is absent, and a failure if they are not 1 to `most`.
 */
static size_t read_numbers(hid_t dataset, const array *items, const char *name, double *out, size_t most,
                           error *err)
{
    if (H5Aexists(dataset, name) <= 0)
        return 0;
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    size_t count = (size_t)H5Sget_simple_extent_npoints(space);
    bool read = count >= 1 && count <= most && H5Aread(attribute, H5T_NATIVE_DOUBLE, out) >= 0;
    char *text = read ? NULL : hdf5_read_string(attribute, err), *end = text;
    if (text)
        *out = number_parse(text, &end);
    if (!read && (end == text || *end))
        fail(err, EASGD_ERR_INPUT, "%s: the %s of %s is not a number", items->file.path, name, items->name);
    free(text);
    H5Sclose(space);
    H5Aclose(attribute);
    return failed(err) ? 0 : count;
}

/* netCDF fills what was not written with a number of its own, and then sets no attribute. */
static bool has_netcdf_fill(hid_t dataset, double *out)
{
    static const double fills[] = {9.9692099683868690e36, -32767, -2147483647};
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
    H5Pfill_value_defined(creation, &state);
    bool set =
             state == H5D_FILL_VALUE_USER_DEFINED && H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, out) >= 0,
         found = false;
    for (size_t i = 0; set && i < COUNT_OF(fills); i++)
        found |= *out == fills[i];
    H5Pclose(creation);
    return found;
}

static bool is_single(hid_t dataset, const char *name)
{
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    bool single = attribute < 0 || H5Tget_size(type) <= sizeof(float);
    H5Tclose(type);
    H5Aclose(attribute);
    return single;
}

easgd_status hdf5_read_packing(hid_t dataset, array *items, error *err)
{
    packing rule = {.scale = 1};
    double range[2] = {-INFINITY, INFINITY};
    rule.scaled = read_numbers(dataset, items, "scale_factor", &rule.scale, 1, err) +
                  read_numbers(dataset, items, "add_offset", &rule.offset, 1, err);
    rule.single = rule.scaled && is_single(dataset, "scale_factor") && is_single(dataset, "add_offset");
    rule.fill_count = read_numbers(dataset, items, "_FillValue", rule.fills, 1, err) ||
                      has_netcdf_fill(dataset, rule.fills);
    rule.fill_count += read_numbers(dataset, items, "missing_value", rule.fills + rule.fill_count,
                                    MOST_FILL_VALUES - 1, err);
    /* Beside a scale, writers disagree on whether a range is of stored numbers or of values. */
    bool ranged = !rule.scaled && read_numbers(dataset, items, "valid_range", range, 2, err) +
                                      read_numbers(dataset, items, "valid_min", range, 1, err) +
                                      read_numbers(dataset, items, "valid_max", range + 1, 1, err);
    bool rounded = items->item.kind == ITEM_FLOAT && items->item.size == sizeof(float);
    for (size_t k = 0; rounded && k < rule.fill_count; k++)
        rule.fills[k] = (float)rule.fills[k];
    rule.low = rounded ? (float)range[0] : range[0];
    rule.high = rounded ? (float)range[1] : range[1];
    rule.masked = rule.fill_count || ranged;
    items->packing = rule;
    char *as_unsigned = hdf5_string_attribute(dataset, "_Unsigned", err);
    if (as_unsigned && !strcasecmp(as_unsigned, "true") && items->item.kind == ITEM_SIGNED)
        items->packing.wrap = ldexp(1, 8 * (int)items->item.size);
    items->packing.scaled |= items->packing.wrap != 0;
    free(as_unsigned);
    return err->status;
}

bool hdf5_is_packed(hid_t file, const char *name)
{
    name += *name == '/';
    return *name == 'x' && (!name[1] || name[1] == '/') && H5Aexists(file, "shard_version") > 0 &&
           H5Aexists_by_name(file, "x", PACKED_DECIMALS, H5P_DEFAULT) > 0;
}
