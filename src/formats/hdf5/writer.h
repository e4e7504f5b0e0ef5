/* A new HDF5 file, written a block of rows at a time. Call these between hdf5_enter and hdf5_leave. The first
 * failure is kept, so check once, at the end. */
#pragma once

#include "formats/hdf5/library.h"

typedef struct hdf5_writer {
    hid_t file;
    hid_t text_type; /* for values that are pointers to UTF-8 */
    bool broken;
    int cause; /* errno at the first failure */
} hdf5_writer;

hdf5_writer hdf5_writer_create(const char *path);

/* Closes the datasets too. */
void hdf5_writer_close(hdf5_writer *out);

/* Notes a negative result as a failure, and returns the result. */
hid_t hdf5_writer_check(hdf5_writer *out, hid_t result);

/* Turns a noted failure into an error about `path`. */
easgd_status hdf5_writer_status(const hdf5_writer *out, const char *path, error *err);

/* A vector if there are no columns. With a storage chunk size it grows as rows are written. */
hid_t hdf5_add_dataset(hdf5_writer *out, const char *path, hid_t type, size_t rows, size_t columns,
                       hsize_t storage_chunk);

/* Of a fixed size, with its rows along the first axis. */
hid_t hdf5_add_array(hdf5_writer *out, const char *path, hid_t type, int rank, const hsize_t *sizes);

/* `type` is that of the values in memory. */
void hdf5_write_rows(hdf5_writer *out, hid_t dataset, hid_t type, size_t first, size_t rows,
                     const void *values);

/* A dataset of one string. NULL is a failure. */
void hdf5_add_text(hdf5_writer *out, const char *path, const char *text);

/* A single value if the count is zero. */
void hdf5_add_attribute(hdf5_writer *out, const char *object, const char *name, hid_t type, hsize_t count,
                        const void *values);
