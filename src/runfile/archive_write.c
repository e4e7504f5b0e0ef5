/* Building an archive in memory. HDF5 never touches the disk here, so a full one cannot upset it. */
#include "runfile/archive_private.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include <math.h>

static void check(bool worked, const char *path, error *err)
{
    if (!worked)
        fail(err, EASGD_ERR_MEMORY, "HDF5 cannot store %s in the output; memory may be short", path);
}

/* The enumeration that h5py reads as bool. */
static hid_t boolean_type(void)
{
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

/* Closes the type. */
static void put_attribute(hid_t owner, const char *name, hid_t type, const void *value, error *err)
{
    if (H5Aexists(owner, name) > 0)
        H5Adelete(owner, name);
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    check(attribute >= 0 && H5Awrite(attribute, type, value) >= 0, name, err);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Tclose(type);
}

static void put_member(hid_t owner, const char *name, json_t *value, error *err)
{
    if (json_is_boolean(value)) {
        put_attribute(owner, name, boolean_type(), &(int8_t){json_is_true(value)}, err);
    } else if (json_is_integer(value)) {
        put_attribute(owner, name, H5Tcopy(H5T_NATIVE_INT64), &(int64_t){json_integer_value(value)}, err);
    } else if (json_is_real(value)) {
        put_attribute(owner, name, H5Tcopy(H5T_NATIVE_DOUBLE), &(double){json_real_value(value)}, err);
    } else if (json_is_string(value)) {
        put_attribute(owner, name, hdf5_text_type(), &(const char *){json_string_value(value)}, err);
    } else if (!json_is_null(value)) {
        /* ASCII marks JSON, so that a user's text that looks like JSON comes back as text. */
        char *text = json_dumps(value, JSON_ENSURE_ASCII);
        hid_t type = hdf5_text_type();
        H5Tset_cset(type, H5T_CSET_ASCII);
        check(text != NULL, name, err);
        put_attribute(owner, name, type, &text, err);
        free(text);
    }
}

static hid_t making_parents(void)
{
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    return links;
}

void archive_put_attributes(archive *file, const char *group, json_t *members, error *err)
{
    if (failed(err))
        return;
    hdf5_enter();
    hid_t links = making_parents();
    hid_t owner = archive_has(file, group) ? H5Oopen(file->file, group, H5P_DEFAULT)
                                           : H5Gcreate2(file->file, group, links, H5P_DEFAULT, H5P_DEFAULT);
    check(owner >= 0, group, err);
    const char *name;
    json_t *value;
    json_object_foreach (members, name, value)
        put_member(owner, name, value, err);
    H5Oclose(owner);
    H5Pclose(links);
    hdf5_leave();
}

static void put_dataset(archive *file, const char *path, hid_t type, shape extent, const void *values,
                        const char *units, error *err)
{
    hsize_t sizes[] = {extent.sizes[0], extent.sizes[1], extent.sizes[2]};
    hid_t space = H5Screate_simple(extent.rank, sizes, NULL), links = making_parents();
    hid_t set = H5Dcreate2(file->file, path, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    check(set >= 0 && (H5Sget_simple_extent_npoints(space) == 0 ||
                       H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0),
          path, err);
    if (units)
        put_attribute(set, "units", hdf5_text_type(), &units, err);
    H5Dclose(set);
    H5Pclose(links);
    H5Sclose(space);
}

void archive_put_array(archive *file, const char *path, element_type type, shape extent, const void *values,
                       const char *units, error *err)
{
    if (failed(err))
        return;
    hdf5_enter();
    put_dataset(file, path, hdf5_native_type(type), extent, values, units, err);
    hdf5_leave();
}

void archive_put_text(archive *file, const char *path, const char *text, error *err)
{
    if (failed(err))
        return;
    hdf5_enter();
    hid_t type = hdf5_text_type();
    put_dataset(file, path, type, (shape){.rank = 0}, &text, NULL, err);
    H5Tclose(type);
    hdf5_leave();
}

void archive_put_series(archive *file, const char *group, const series *table, error *err)
{
    double *reals = allocate(table->count, sizeof *reals, err);
    int64_t *wholes = allocate(table->count, sizeof *wholes, err);
    for (size_t c = 0; c < table->width && !failed(err); c++) {
        size_t missing = 0;
        for (size_t r = 0; r < table->count; r++) {
            reals[r] = series_row(table, r)[c];
            missing += isnan(reals[r]) != 0;
        }
        if (missing > 0 && missing == table->count)
            continue;
        bool whole = table->columns[c].whole && missing == 0;
        if (whole)
            elements_convert(table->count, ELEMENT_F64, reals, ELEMENT_I64, wholes);
        char *path = text_format(err, "%s/%s", group, table->columns[c].name);
        archive_put_array(file, path, whole ? ELEMENT_I64 : ELEMENT_F64, (shape){1, {table->count}},
                          whole ? (void *)wholes : reals, table->columns[c].units, err);
        free(path);
    }
    free(reals);
    free(wholes);
}

easgd_status archive_create(archive **out, error *err)
{
    static unsigned long serial; /* open files must differ in name; guarded by the HDF5 lock */
    archive *file = *out = allocate(1, sizeof *file, err);
    if (!file)
        return err->status;
    char name[64];
    unsigned major = 0, minor = 0, release = 0;
    hdf5_enter();
    /* HDF5 first looks for the name on disk; nothing can lie under /dev/null. */
    snprintf(name, sizeof name, "/dev/null/easgd-%lu", serial++);
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(properties, 1 << 20, false);
    H5Pset_libver_bounds(properties, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110);
    file->file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, properties);
    H5Pclose(properties);
    H5get_libversion(&major, &minor, &release);
    hdf5_leave();
    check(file->file >= 0, "anything", err);
    json_t *versions =
        json_pack("{s:i, s:s, s:o}", "format_version", ARCHIVE_FORMAT_VERSION, "easgd_version", EASGD_VERSION,
                  "hdf5_version", json_sprintf("%u.%u.%u", major, minor, release));
    archive_put_attributes(file, "/", versions, err);
    json_decref(versions);
    return err->status;
}

easgd_status archive_image(archive *file, void **bytes, size_t *size, error *err)
{
    *bytes = NULL;
    *size = 0;
    if (failed(err))
        return err->status;
    hdf5_enter();
    ssize_t length = H5Fflush(file->file, H5F_SCOPE_GLOBAL) < 0 ? -1 : H5Fget_file_image(file->file, NULL, 0);
    if (length > 0) {
        *size = (size_t)length;
        *bytes = allocate(*size, 1, err);
    }
    check(*bytes && H5Fget_file_image(file->file, *bytes, *size) == length, "the whole", err);
    hdf5_leave();
    return err->status;
}

easgd_status archive_publish(archive *file, const char *path, error *err)
{
    void *bytes;
    size_t size;
    if (archive_image(file, &bytes, &size, err) == EASGD_OK)
        file_replace(path, bytes, size, err);
    free(bytes);
    return err->status;
}

void archive_close(archive *file)
{
    if (!file)
        return;
    hdf5_enter();
    H5Fclose(file->file);
    hdf5_leave();
    free(file->path);
    free(file);
}
