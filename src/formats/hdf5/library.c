/* The lock around HDF5, and opening files. */
#include "formats/hdf5/library.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Guarded by the lock. A program that uses our library gets its own error printing back. */
static int depth;
static H5E_auto2_t error_printer;
static void *error_printer_data;

void hdf5_enter(void)
{
    pthread_mutex_lock(&lock);
    if (depth++ == 0) {
        H5Eget_auto2(H5E_DEFAULT, &error_printer, &error_printer_data);
        H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    }
}

void hdf5_leave(void)
{
    if (--depth == 0)
        H5Eset_auto2(H5E_DEFAULT, error_printer, error_printer_data);
    pthread_mutex_unlock(&lock);
}

void hdf5_skip_cleanup(void) { H5dont_atexit(); }

static herr_t keep_deepest(unsigned position, const H5E_error2_t *entry, void *cause)
{
    if (position == 0 && entry->desc)
        snprintf(cause, ERROR_MESSAGE_SIZE, "%s", entry->desc);
    return 0;
}

hid_t hdf5_open_file(const char *path, error *err)
{
    if (access(path, R_OK) != 0) {
        fail(err, EASGD_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));
        return H5I_INVALID_HID;
    }
    hdf5_enter();
    hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(properties, false, true);
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, properties);
    if (file < 0) /* HDF5 refuses a second kind of locking on a file that this process has open */
        file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0) {
        char cause[ERROR_MESSAGE_SIZE] = "";
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, cause);
        if (strstr(cause, "truncated"))
            fail(err, EASGD_ERR_INPUT, "%s is a truncated HDF5 file; copy or write it again", path);
        fail(err, EASGD_ERR_INPUT, "%s cannot be opened as HDF5: %.200s", path, cause);
    }
    H5Pclose(properties);
    hdf5_leave();
    return file;
}

hid_t hdf5_native_type(element_type type)
{
    hid_t types[] = {[ELEMENT_F32] = H5T_NATIVE_FLOAT,
                     [ELEMENT_F64] = H5T_NATIVE_DOUBLE,
                     [ELEMENT_U8] = H5T_NATIVE_UINT8,
                     [ELEMENT_I32] = H5T_NATIVE_INT32,
                     [ELEMENT_I64] = H5T_NATIVE_INT64};
    return types[type];
}

hid_t hdf5_text_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

int64_t hdf5_integer_attribute(hid_t object, const char *name)
{
    int64_t value = 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        H5Aread(attribute, H5T_NATIVE_INT64, &value);
    H5Sclose(space);
    H5Aclose(attribute);
    return value;
}
