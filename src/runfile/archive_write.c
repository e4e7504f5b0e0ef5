/* Building an archive. A full disk would upset HDF5, so it works in memory, or in room that is reserved. */
#include "runfile/archive_private.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* In memory, a checkpoint takes five times its model. Under this size, that is little beside the process. */
enum { LARGE_MODEL_BYTES = 4 << 20 };

enum { METADATA_ROOM = 1 << 20 }; /* for all that HDF5 may write between two datasets */
static const double FULL_DISK_PATIENCE = 10, FULL_DISK_RETRY_GAP = 0.25; /* seconds */

static void check(bool worked, const char *path, error *err)
{
    if (!worked)
        fail(err, EASGD_ERR_MEMORY, "HDF5 cannot store %s in the output; memory may be short", path);
}

/* For a write that may have gone to the disk; errno was zero before it. */
static void check_write(const archive *file, bool worked, const char *path, error *err)
{
    if (!worked && file->on_disk.stream)
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", file->on_disk.path,
             errno ? strerror(errno) : "HDF5 failed");
    check(worked, path, err);
}

/* Whether an archive on disk has room for so many more bytes, as far as its file system can promise. */
static bool reserve_room(const archive *file, size_t bytes, error *err)
{
    hsize_t used = 0;
    if (!file->on_disk.stream)
        return true;
    hdf5_enter();
    H5Fget_filesize(file->file, &used);
    hdf5_leave();
    for (double began = clock_seconds();; clock_sleep(FULL_DISK_RETRY_GAP)) {
        if (fallocate(fileno(file->on_disk.stream), FALLOC_FL_KEEP_SIZE, (off_t)used,
                      (off_t)(bytes + METADATA_ROOM)) == 0 ||
            (errno != ENOSPC && errno != EDQUOT))
            return true;
        if (clock_seconds() - began >= FULL_DISK_PATIENCE)
            return !fail(err, EASGD_ERR_IO, "cannot write %s: %s", file->on_disk.path, strerror(errno));
    }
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
    errno = 0;
    hid_t set = H5Dcreate2(file->file, path, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
    check_write(file,
                set >= 0 && (H5Sget_simple_extent_npoints(space) == 0 ||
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
    size_t bytes = element_size(type);
    for (int axis = 0; axis < extent.rank; axis++)
        bytes *= extent.sizes[axis];
    if (failed(err) || !reserve_room(file, bytes, err))
        return;
    hdf5_enter();
    put_dataset(file, path, hdf5_native_type(type), extent, values, units, err);
    hdf5_leave();
}

void archive_put_text(archive *file, const char *path, const char *text, error *err)
{
    if (failed(err) || !reserve_room(file, strlen(text), err))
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

bool archive_is_large(size_t model_bytes) { return model_bytes >= LARGE_MODEL_BYTES; }

static void create_file(archive *file, error *err)
{
    static unsigned long serial; /* open files must differ in name; guarded by the HDF5 lock */
    char name[64];
    hdf5_enter();
    /* HDF5 first looks for the name on disk; nothing can lie under /dev/null. */
    snprintf(name, sizeof name, "/dev/null/easgd-%lu", serial++);
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    if (file->on_disk.stream)
        H5Pset_file_locking(properties, false, true);
    else
        H5Pset_fapl_core(properties, 1 << 20, false);
    H5Pset_libver_bounds(properties, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110);
    errno = 0;
    file->file = H5Fcreate(file->on_disk.stream ? file->on_disk.temporary_path : name, H5F_ACC_TRUNC,
                           H5P_DEFAULT, properties);
    check_write(file, file->file >= 0, "anything", err);
    H5Pclose(properties);
    hdf5_leave();
}

archive *archive_create_for(const char *path, size_t model_bytes, error *err)
{
    unsigned major = 0, minor = 0, release = 0;
    archive *file = failed(err) ? NULL : allocate(1, sizeof *file, err);
    if (!file)
        return NULL;
    file->file = H5I_INVALID_HID;
    if (archive_is_large(model_bytes))
        temporary_file_open(&file->on_disk, path, err);
    if (failed(err) || !reserve_room(file, 0, err))
        return file;
    create_file(file, err);
    hdf5_enter();
    H5get_libversion(&major, &minor, &release);
    hdf5_leave();
    json_t *versions =
        json_pack("{s:i, s:s, s:o}", "format_version", RUN_FORMAT_VERSION, "easgd_version", EASGD_VERSION,
                  "hdf5_version", json_sprintf("%u.%u.%u", major, minor, release));
    archive_put_attributes(file, "/", versions, err);
    json_decref(versions);
    return file;
}

static void take_image(archive *file, sealed_archive *out, error *err)
{
    ssize_t length = H5Fflush(file->file, H5F_SCOPE_GLOBAL) < 0 ? -1 : H5Fget_file_image(file->file, NULL, 0);
    if (length > 0) {
        out->size = (size_t)length;
        out->image = allocate_unzeroed(out->size, 1, err);
    }
    check(out->image && H5Fget_file_image(file->file, out->image, out->size) == length, "the whole", err);
}

static void take_temporary_file(archive *file, sealed_archive *out, error *err)
{
    int descriptor = fileno(file->on_disk.stream);
    errno = 0;
    bool closed = H5Fclose(file->file) >= 0;
    file->file = H5I_INVALID_HID;
    /* Cutting a file at its own end gives back the room that was reserved beyond it. */
    check_write(file, closed && ftruncate(descriptor, lseek(descriptor, 0, SEEK_END)) == 0, "the whole", err);
    out->on_disk = file->on_disk;
    file->on_disk = (temporary_file){0};
}

sealed_archive archive_seal(archive *file, error *err)
{
    sealed_archive sealed = {0};
    hdf5_enter();
    if (!failed(err))
        (file->on_disk.stream ? take_temporary_file : take_image)(file, &sealed, err);
    hdf5_leave();
    archive_close(file);
    return sealed;
}

void archive_close(archive *file)
{
    if (!file)
        return;
    hdf5_enter();
    if (file->file >= 0)
        H5Fclose(file->file);
    hdf5_leave();
    temporary_file_close(&file->on_disk, &(error){.status = EASGD_ERR_IO}); /* which removes it */
    free(file->path);
    free(file);
}
