/* HDF5 datasets as arrays. Call these between hdf5_enter and hdf5_leave. */
#pragma once

#include "formats/hdf5/objects.h"
#include "formats/source.h"

/* Describes a dataset of numbers or strings, refusing one that needs a filter which is not there. Later reads
 * open the file again by its path. The name may be DATASET/MEMBER. */
easgd_status hdf5_array_open(hid_t file, const input_file *input, const char *name, size_t cache_bytes,
                             bool transposed, array *out, error *err);

/* Refuses an object that the file names and this HDF5 cannot open. */
easgd_status hdf5_fail_unreadable(const char *path, const char *name, error *err);

/* Reads a dataset of strings into a coded array. */
easgd_status hdf5_array_code_strings(array *items, error *err);

/* The same for a vector of an enumerated type; any other array stays as it is. */
easgd_status hdf5_array_code_enumeration(array *items, error *err);

/* Reads the two sizes in a sparse group's `shape`. */
bool hdf5_sparse_shape(hid_t group, int64_t sizes[2]);

/* Makes a CSR group the source's rows. */
easgd_status hdf5_sparse_open(hid_t file, const char *name, source *from, const reading *rules, error *err);

/* Lets HDF5 read h5py's LZF compression. */
void hdf5_register_lzf(void);
