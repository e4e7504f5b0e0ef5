/* Reading an archive. */
#include "runfile/archive_private.h"

#include "base/memory.h"
#include "base/text.h"
#include <math.h>
#include <string.h>

static void fail_at(const archive *file, const char *path, const char *problem, error *err)
{
    fail(err, EASGD_ERR_INPUT, "%s: %s is %s", file->path, path, problem);
}

/* The stored format version, or 0 if the file is not an archive. */
static int64_t format_of(hid_t file)
{
    hdf5_enter();
    int64_t version = H5Aexists(file, "status") > 0 ? hdf5_integer_attribute(file, "format_version") : 0;
    hdf5_leave();
    return version;
}

static archive *open_any_format(const char *path, error *err)
{
    archive *file = allocate(1, sizeof *file, err);
    if (file) {
        file->file = hdf5_open_file(path, err);
        file->path = text_format(err, "%s", path);
    }
    return file;
}

bool archive_recognise(const char *path)
{
    error ignored = {0};
    archive *file = open_any_format(path, &ignored);
    bool ours = !failed(&ignored) && format_of(file->file) > 0;
    archive_close(file);
    return ours;
}

easgd_status archive_open(const char *path, archive **out, error *err)
{
    archive *file = open_any_format(path, err);
    int64_t version = failed(err) ? 0 : format_of(file->file);
    if (version <= 0)
        fail(err, EASGD_ERR_INPUT, "%s is not a run file of easgd", path);
    else if (version > NEWEST_FORMAT_VERSION)
        fail(err, EASGD_ERR_INPUT,
             "%s has format version %lld, but easgd %s reads up to %d; use a newer easgd", path,
             (long long)version, EASGD_VERSION, NEWEST_FORMAT_VERSION);
    if (failed(err))
        archive_close(file);
    *out = failed(err) ? NULL : file;
    return err->status;
}

bool archive_has_status(const char *path, const char *status)
{
    archive *file;
    error ignored = {0};
    archive_open(path, &file, &ignored);
    json_t *root = archive_get_attributes(file, "/", &ignored);
    const char *found = json_string_value(json_object_get(root, "status"));
    bool same = found && strcmp(found, status) == 0;
    json_decref(root);
    archive_close(file);
    return same;
}

bool archive_has(archive *file, const char *path)
{
    hdf5_enter();
    bool present = H5Oexists_by_name(file->file, path, H5P_DEFAULT) > 0;
    hdf5_leave();
    return present;
}

typedef struct array_listing {
    text_list *paths;
    error *err;
} array_listing;

static herr_t list_array(hid_t root, const char *name, const H5L_info_t *link, void *context)
{
    array_listing *listing = context;
    hid_t set = link->type == H5L_TYPE_HARD ? H5Dopen2(root, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (set < 0)
        return 0;
    hid_t type = H5Dget_type(set);
    if (H5Tget_class(type) == H5T_INTEGER || H5Tget_class(type) == H5T_FLOAT)
        text_list_take(listing->paths, text_format(listing->err, "/%s", name), listing->err);
    H5Tclose(type);
    H5Dclose(set);
    return 0;
}

void archive_list_arrays(archive *file, text_list *paths, error *err)
{
    hdf5_enter();
    if (H5Lvisit(file->file, H5_INDEX_NAME, H5_ITER_INC, list_array, &(array_listing){paths, err}) < 0)
        fail_at(file, "its list of datasets", "damaged", err);
    hdf5_leave();
}

void *archive_get_array(archive *file, const char *path, element_type type, shape *extent, error *err)
{
    *extent = (shape){0};
    if (failed(err))
        return NULL;
    void *values = NULL;
    hsize_t sizes[3] = {0};
    hdf5_enter();
    hid_t set = H5Dopen2(file->file, path, H5P_DEFAULT), space = H5Dget_space(set);
    int rank = H5Sget_simple_extent_ndims(space);
    if (rank >= 0 && rank <= 3 && H5Sget_simple_extent_dims(space, sizes, NULL) >= 0)
        values = allocate((size_t)H5Sget_simple_extent_npoints(space), element_size(type), err);
    if (values && H5Dread(set, hdf5_native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) {
        *extent = (shape){rank, {sizes[0], sizes[1], sizes[2]}};
    } else {
        fail_at(file, path, set < 0 ? "missing" : "damaged", err);
        free(values);
        values = NULL;
    }
    H5Sclose(space);
    H5Dclose(set);
    hdf5_leave();
    return values;
}

char *archive_get_text(archive *file, const char *path, error *err)
{
    if (failed(err))
        return NULL;
    char *stored = NULL, *text = NULL;
    hdf5_enter();
    hid_t set = H5Dopen2(file->file, path, H5P_DEFAULT), space = H5Dget_space(set), type = hdf5_text_type();
    if (H5Sget_simple_extent_npoints(space) == 1 &&
        H5Dread(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &stored) >= 0)
        text = text_format(err, "%s", stored ? stored : "");
    else
        fail_at(file, path, set < 0 ? "missing" : "damaged", err);
    H5free_memory(stored);
    H5Tclose(type);
    H5Sclose(space);
    H5Dclose(set);
    hdf5_leave();
    return text;
}

/* The first column that is read sets the number of rows. */
static void get_column(archive *file, const char *path, series *table, size_t column, error *err)
{
    shape extent;
    double *values = archive_get_array(file, path, ELEMENT_F64, &extent, err);
    if (values && !table->values &&
        (table->values = allocate(extent.sizes[0], table->width * sizeof *values, err))) {
        table->count = table->capacity = extent.sizes[0];
        for (size_t i = 0; i < table->count * table->width; i++)
            table->values[i] = NAN;
    }
    if (extent.rank != 1 || extent.sizes[0] != table->count)
        fail_at(file, path, "not as long as the columns beside it", err);
    for (size_t r = 0; values && !failed(err) && r < table->count; r++)
        series_row(table, r)[column] = values[r];
    free(values);
}

easgd_status archive_get_series(archive *file, const char *group, series *table, error *err)
{
    for (size_t c = 0; c < table->width && !failed(err); c++) {
        char *path = text_format(err, "%s/%s", group, table->columns[c].name);
        if (path && archive_has(file, path))
            get_column(file, path, table, c, err);
        free(path);
    }
    return err->status;
}

static json_t *text_member(hid_t attribute, hid_t type)
{
    char *text = NULL;
    if (H5Tis_variable_str(type) <= 0 || H5Aread(attribute, type, &text) < 0)
        return NULL;
    json_t *value = text && H5Tget_cset(type) == H5T_CSET_ASCII ? json_loads(text, 0, NULL) : NULL;
    if (!value)
        value = json_string(text ? text : "");
    H5free_memory(text);
    return value;
}

/* NULL for the kinds of attribute that we do not write. */
static json_t *member(hid_t attribute, hid_t type)
{
    int64_t whole = 0;
    double real = 0;
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_STRING)
        return text_member(attribute, type);
    if (kind == H5T_FLOAT && H5Aread(attribute, H5T_NATIVE_DOUBLE, &real) >= 0)
        return json_real(real);
    if ((kind == H5T_INTEGER || kind == H5T_ENUM) && H5Aread(attribute, H5T_NATIVE_INT64, &whole) >= 0)
        return kind == H5T_ENUM ? json_boolean(whole) : json_integer(whole);
    return NULL;
}

static herr_t add_member(hid_t owner, const char *name, const H5A_info_t *about, void *members)
{
    (void)about;
    hid_t attribute = H5Aopen(owner, name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        json_object_set_new(members, name, member(attribute, type));
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(attribute);
    return 0;
}

json_t *archive_get_attributes(archive *file, const char *group, error *err)
{
    json_t *members = json_object();
    if (failed(err) || !archive_has(file, group))
        return members;
    hdf5_enter();
    if (H5Aiterate_by_name(file->file, group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, members,
                           H5P_DEFAULT) < 0)
        fail_at(file, group, "damaged", err);
    hdf5_leave();
    return members;
}
