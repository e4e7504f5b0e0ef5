/* What every user of the HDF5 library shares: one lock, one set-up, and the same way to open a file. */
#pragma once

#include "base/element.h"
#include "base/error.h"
#include <hdf5.h>

/* Put every run of HDF5 calls between these; they nest. HDF5 may be built without thread safety, and its
 * printing of errors is off in between. */
void hdf5_enter(void);
void hdf5_leave(void);

/* For a program that closes its own files, before any other call: HDF5 1.10 can crash in its exit handler
 * after a failed write. */
void hdf5_skip_cleanup(void);

/* Read-only and without file locking, which fails on some cluster file systems. Negative on failure. */
hid_t hdf5_open_file(const char *path, error *err);

hid_t hdf5_native_type(element_type type);

/* UTF-8 text of any length, which h5py gives as str. The caller closes it. */
hid_t hdf5_text_type(void);

/* Zero if the attribute is absent, or is not one number. */
int64_t hdf5_integer_attribute(hid_t object, const char *name);
