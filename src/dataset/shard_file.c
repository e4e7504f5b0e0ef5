/* One HDF5 shard: /x, dense or a CSR group, with /y, /schema and any extras. */
#include "dataset/shard_file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "data/row_buffer.h"
#include "formats/hdf5/library.h"
#include "formats/source.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { WRITE_BYTES = 1 << 19, STORAGE_CHUNK_ENTRIES = 1 << 14 };

typedef struct shard {
    const shard_spec *spec;
    hid_t file, values, labels, columns, starts;
    int64_t rows, entries; /* written so far */
    bool broken;
    int cause; /* errno at the first failure */
} shard;

size_t shard_row_bytes(const shard_spec *spec)
{
    size_t size = element_size(spec->type);
    return sizeof(double) +
           (spec->sparse ? (size_t)(spec->entries / spec->rows) * (size + sizeof(int32_t)) + sizeof(int64_t)
                         : spec->width * size);
}

static hid_t checked(shard *out, hid_t result)
{
    if (result < 0 && !out->broken) {
        out->broken = true;
        out->cause = errno;
    }
    return result;
}

/* A vector if there are no columns. With a storage chunk size it starts empty and can grow. */
static hid_t create_dataset(shard *out, const char *path, hid_t type, size_t rows, size_t columns,
                            hsize_t storage_chunk)
{
    hid_t space = H5Screate_simple(columns ? 2 : 1, (hsize_t[]){rows, columns},
                                   storage_chunk ? (hsize_t[]){H5S_UNLIMITED, 0} : NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, true);
    H5Pset_obj_track_times(creation, false);
    if (storage_chunk)
        H5Pset_chunk(creation, 1, &storage_chunk);
    hid_t dataset = checked(out, H5Dcreate2(out->file, path, type, space, links, creation, H5P_DEFAULT));
    H5Pclose(creation);
    H5Pclose(links);
    H5Sclose(space);
    return dataset;
}

static void write_rows(shard *out, hid_t dataset, element_type type, int64_t first, size_t rows,
                       size_t columns, const void *values)
{
    hsize_t sizes[] = {rows, columns};
    hid_t space = H5Dget_space(dataset), memory = H5Screate_simple(columns ? 2 : 1, sizes, NULL);
    if (rows && checked(out, H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){(hsize_t)first, 0}, NULL,
                                                 sizes, NULL)) >= 0)
        checked(out, H5Dwrite(dataset, hdf5_native_type(type), memory, space, H5P_DEFAULT, values));
    H5Sclose(memory);
    H5Sclose(space);
}

/* A single value if the count is zero. */
static void put_attribute(shard *out, const char *object, const char *name, hid_t type, hsize_t count,
                          const void *values)
{
    hid_t space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR),
          holder = H5Oopen(out->file, object, H5P_DEFAULT);
    hid_t attribute = H5Acreate2(holder, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    checked(out, H5Awrite(attribute, type, values));
    H5Aclose(attribute);
    H5Oclose(holder);
    H5Sclose(space);
}

static void put_description(shard *out)
{
    const shard_spec *spec = out->spec;
    hid_t string = hdf5_text_type(), scalar = H5Screate(H5S_SCALAR);
    put_attribute(out, "/", "shard_version", H5T_NATIVE_INT, 0, &(int){SHARD_VERSION});
    if (spec->sparse)
        put_attribute(out, "x", "encoding-type", string, 0, (const void *)&(const char *){"csr_matrix"});
    if (spec->schema) {
        char *text = json_dumps(spec->schema, JSON_COMPACT);
        hid_t dataset =
            H5Dcreate2(out->file, "schema", string, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        checked(out,
                text ? H5Dwrite(dataset, string, H5S_ALL, H5S_ALL, H5P_DEFAULT, (const void *)&text) : -1);
        checked(out, H5Dclose(dataset));
        free(text);
    }
    for (const shard_extra *extra = spec->extras; spec->extras && extra < spec->extras + spec->extra_count;
         extra++) {
        hid_t dataset = create_dataset(out, extra->path, H5T_NATIVE_DOUBLE, extra->rows, extra->columns, 0);
        write_rows(out, dataset, ELEMENT_F64, 0, extra->rows, extra->columns, extra->values);
        checked(out, H5Dclose(dataset));
    }
    H5Sclose(scalar);
    H5Tclose(string);
}

static void create_shard(shard *out, const char *path, size_t rows)
{
    const shard_spec *spec = out->spec;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), type = hdf5_native_type(spec->type);
    H5Pset_file_locking(access, false, true);
    H5Pset_cache(access, 0, 0, 0, 1);
    out->file = checked(out, H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    H5Pclose(access);
    if (spec->sparse) {
        hsize_t storage_chunk =
            MIN(STORAGE_CHUNK_ENTRIES, rows * (size_t)(spec->entries / spec->rows + 1) + 64);
        out->values = create_dataset(out, "x/data", type, 0, 0, storage_chunk);
        out->columns = create_dataset(out, "x/indices", H5T_NATIVE_INT32, 0, 0, storage_chunk);
        out->starts = create_dataset(out, "x/indptr", H5T_NATIVE_INT64, rows + 1, 0, 0);
        put_attribute(out, "x", "shape", H5T_NATIVE_INT64, 2,
                      (int64_t[]){(int64_t)rows, (int64_t)spec->width});
    } else {
        out->values = create_dataset(out, "x", type, rows, spec->width, 0);
    }
    if (spec->labelled)
        out->labels = create_dataset(out, "y", hdf5_native_type(spec->label_type), rows, 0, 0);
    put_description(out);
}

/* Writes the buffer and empties it. */
static void append(shard *out, row_buffer *rows)
{
    if (rows->sparse) {
        size_t entries = (size_t)rows->starts[rows->count];
        hsize_t extent = (hsize_t)out->entries + entries;
        checked(out, H5Dset_extent(out->values, &extent));
        checked(out, H5Dset_extent(out->columns, &extent));
        write_rows(out, out->values, rows->type, out->entries, entries, 0, rows->values);
        write_rows(out, out->columns, ELEMENT_I32, out->entries, entries, 0, rows->columns);
        for (size_t i = 0; i <= rows->count; i++)
            rows->starts[i] += out->entries;
        write_rows(out, out->starts, ELEMENT_I64, out->rows, rows->count + 1, 0, rows->starts);
        out->entries += (int64_t)entries;
    } else {
        write_rows(out, out->values, rows->type, out->rows, rows->count, rows->width, rows->values);
    }
    for (size_t i = 0; out->spec->class_values && i < rows->count; i++)
        rows->labels[i] = out->spec->class_values[(size_t)rows->labels[i]];
    if (rows->labelled)
        write_rows(out, out->labels, ELEMENT_F64, out->rows, rows->count, 0, rows->labels);
    out->rows += (int64_t)rows->count;
    rows->count = 0;
}

static void close_shard(shard *out)
{
    const hid_t datasets[] = {out->values, out->labels, out->columns, out->starts};
    for (size_t i = 0; i < COUNT_OF(datasets); i++)
        if (datasets[i] > 0)
            checked(out, H5Dclose(datasets[i]));
    checked(out, H5Fclose(out->file));
}

easgd_status shard_file_write(const char *path, const shard_spec *spec, int64_t first, int64_t end,
                              int64_t run_first, int64_t run_end, error *err)
{
    shard out = {.spec = spec};
    row_buffer rows = {
        .width = spec->width, .type = spec->type, .sparse = spec->sparse, .labelled = spec->labelled};
    size_t step = MAX(1, WRITE_BYTES / shard_row_bytes(spec));
    hdf5_enter();
    create_shard(&out, path, (size_t)(end - first));
    hdf5_leave();
    int descriptor = (int)checked(&out, open(path, O_RDONLY | O_CLOEXEC));
    for (int64_t next = first; next < end && !out.broken;) {
        batch some;
        if (stop_check_writing(spec->path, err) ||
            spec->produce(spec->self, next, MIN(step, (size_t)(end - next)), run_end, &some, err) ||
            row_buffer_append(&rows, &some, err))
            break;
        next += (int64_t)some.count;
        hdf5_enter();
        append(&out, &rows);
        hdf5_leave();
        /* The disk starts on each 4 MiB at once, which leaves little for the sync at the end. */
        if ((size_t)(next - first) / step % 8 == 0)
            sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
        log_progress(spec->logs, (double)(next - run_first) / (double)(run_end - run_first), "writing %s",
                     spec->path);
    }
    hdf5_enter();
    close_shard(&out);
    hdf5_leave();
    if (!failed(err) && !out.broken)
        checked(&out, fsync(descriptor));
    if (descriptor >= 0)
        close(descriptor);
    if (out.broken)
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", spec->path,
             out.cause ? strerror(out.cause) : "HDF5 failed");
    row_buffer_free(&rows);
    return err->status;
}
