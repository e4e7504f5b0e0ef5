/* One HDF5 shard: /x, dense or a CSR group, with /y, /weights, /schema and any extras. */
#include "dataset/shards/shard_file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "data/row_buffer.h"
#include "formats/hdf5/packed.h"
#include "formats/source.h"
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { WRITE_BYTES = 1 << 19, STORAGE_CHUNK_ENTRIES = 1 << 14 };

typedef struct shard {
    const shard_spec *spec;
    hdf5_writer file;
    hid_t values, labels, weights, columns, starts;
    double *some_weights; /* room for those of one write */
    size_t rows, entries; /* written so far */
} shard;

size_t shard_row_bytes(const shard_spec *spec)
{
    size_t size = element_size(spec->type);
    return label_width(spec->layout) * sizeof(double) +
           (spec->sparse ? (size_t)(spec->entries / spec->rows) * (size + sizeof(int32_t)) + sizeof(int64_t)
                         : (spec->packing ? spec->packing->count : spec->width) * size);
}

static void put_description(hdf5_writer *file, const shard_spec *spec)
{
    int version = label_width(spec->layout) > 1 ? SEVERAL_LABELS_SHARD_VERSION : SINGLE_LABEL_SHARD_VERSION;
    if (json_integer_value(json_object_get(spec->schema, "schema_version")) == CODED_SCHEMA_VERSION)
        version = SHARD_VERSION;
    hdf5_add_attribute(file, "/", "shard_version", H5T_NATIVE_INT, 0, &version);
    if (spec->sparse)
        hdf5_add_attribute(file, "x", "encoding-type", file->text_type, 0,
                           (const void *)&(const char *){"csr_matrix"});
    if (spec->schema)
        hdf5_add_text(file, "schema", spec->schema_text);
    for (size_t i = 0; i < spec->extra_count; i++) {
        const shard_extra *extra = &spec->extras[i];
        hid_t dataset =
            hdf5_add_dataset(file, extra->path, H5T_NATIVE_DOUBLE, extra->rows, extra->columns, 0);
        hdf5_write_rows(file, dataset, H5T_NATIVE_DOUBLE, 0, extra->rows, extra->values);
    }
}

static void create_shard(shard *out, const char *path, size_t rows)
{
    const shard_spec *spec = out->spec;
    hid_t type = hdf5_native_type(spec->type);
    hdf5_writer *file = &out->file;
    *file = hdf5_writer_create(path);
    if (spec->sparse) {
        hsize_t storage_chunk =
            MIN(STORAGE_CHUNK_ENTRIES, rows * (size_t)(spec->entries / spec->rows + 1) + 64);
        out->values = hdf5_add_dataset(file, "x/data", type, 0, 0, storage_chunk);
        out->columns = hdf5_add_dataset(file, "x/indices", H5T_NATIVE_INT32, 0, 0, storage_chunk);
        out->starts = hdf5_add_dataset(file, "x/indptr", H5T_NATIVE_INT64, rows + 1, 0, 0);
        hdf5_add_attribute(file, "x", "shape", H5T_NATIVE_INT64, 2,
                           (int64_t[]){(int64_t)rows, (int64_t)spec->width});
    } else if (spec->packing) {
        out->values = hdf5_packed_create(file, "x", spec->packing, rows);
    } else if (spec->axes.rank) {
        const size_t *axes = spec->axes.sizes;
        out->values = hdf5_add_array(file, "x", type, 1 + (int)spec->axes.rank,
                                     (hsize_t[]){rows, axes[0], axes[1], axes[2]});
    } else {
        out->values = hdf5_add_dataset(file, "x", type, rows, spec->width, 0);
    }
    size_t columns = label_count(spec->layout) > 1 ? spec->layout.targets : 0;
    if (spec->labelled)
        out->labels = hdf5_add_dataset(file, "y", hdf5_native_type(spec->label_type), rows, columns, 0);
    if (spec->layout.weighted)
        out->weights = hdf5_add_dataset(file, "weights", H5T_NATIVE_DOUBLE, rows, 0, 0);
    put_description(file, spec);
}

/* Writes the weights, and closes up the labels that they lay between. */
static void append_weights(shard *out, row_buffer *rows)
{
    size_t count = label_count(rows->layout);
    for (size_t i = 0; i < rows->count; i++) {
        const double *labels = row_buffer_labels(rows, i);
        out->some_weights[i] = labels[count];
        memmove(rows->labels + i * count, labels, count * sizeof *labels);
    }
    hdf5_write_rows(&out->file, out->weights, H5T_NATIVE_DOUBLE, out->rows, rows->count, out->some_weights);
}

/* Classes are narrowed in place, since HDF5 would clear a megabyte for each conversion. */
static void append_labels(shard *out, row_buffer *rows)
{
    element_type type = out->spec->label_type;
    const double *labels = rows->labels;
    uint8_t *bytes = (uint8_t *)rows->labels;
    size_t count = rows->count * label_count(rows->layout);
    for (size_t i = 0; type == ELEMENT_I32 && i < count; i++)
        memcpy(bytes + i * sizeof(int32_t), &(int32_t){(int32_t)labels[i]}, sizeof(int32_t));
    for (size_t i = 0; type == ELEMENT_U8 && i < count; i++)
        bytes[i] = (uint8_t)labels[i];
    hdf5_write_rows(&out->file, out->labels, hdf5_native_type(type), out->rows, rows->count, bytes);
}

/* Writes the buffer and empties it. */
static void append(shard *out, row_buffer *rows)
{
    hdf5_writer *file = &out->file;
    hid_t type = hdf5_native_type(rows->type);
    if (rows->sparse) {
        size_t entries = (size_t)rows->starts[rows->count];
        hdf5_write_rows(file, out->values, type, out->entries, entries, rows->values);
        hdf5_write_rows(file, out->columns, H5T_NATIVE_INT32, out->entries, entries, rows->columns);
        for (size_t i = 0; i <= rows->count; i++)
            rows->starts[i] += (int64_t)out->entries;
        hdf5_write_rows(file, out->starts, H5T_NATIVE_INT64, out->rows, rows->count + 1, rows->starts);
        out->entries += entries;
    } else if (out->spec->packing) {
        hdf5_packed_write(file, out->values, out->rows, rows->count, rows->values);
    } else {
        hdf5_write_rows(file, out->values, type, out->rows, rows->count, rows->values);
    }
    if (rows->layout.weighted)
        append_weights(out, rows);
    for (size_t i = 0; out->spec->class_values && i < rows->count; i++)
        rows->labels[i] = out->spec->class_values[(size_t)rows->labels[i]];
    if (rows->labelled)
        append_labels(out, rows);
    out->rows += rows->count;
    rows->count = 0;
}

easgd_status shard_file_write(const char *path, const shard_spec *spec, int64_t first, int64_t end,
                              int64_t run_first, int64_t run_end, background_sync *syncs, error *err)
{
    shard out = {.spec = spec};
    row_buffer rows = {.width = spec->packing ? spec->packing->record_size : spec->width,
                       .type = spec->packing ? ELEMENT_U8 : spec->type,
                       .sparse = spec->sparse,
                       .labelled = spec->labelled,
                       .layout = spec->layout};
    size_t step =
        MAX(1, WRITE_BYTES / (spec->packing ? rows.width + label_width(spec->layout) * sizeof(double)
                                            : shard_row_bytes(spec)));
    if (spec->layout.weighted && !(out.some_weights = allocate(step, sizeof *out.some_weights, err)))
        return err->status;
    hdf5_enter();
    create_shard(&out, path, (size_t)(end - first));
    hdf5_leave();
    int descriptor = (int)hdf5_writer_check(&out.file, open(path, O_RDONLY | O_CLOEXEC));
    for (int64_t next = first; next < end && !out.file.broken;) {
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
    hdf5_writer_close(&out.file);
    hdf5_leave();
    if (!failed(err) && !out.file.broken)
        background_sync_start(syncs, descriptor);
    else if (descriptor >= 0)
        close(descriptor);
    row_buffer_free(&rows);
    free(out.some_weights);
    return hdf5_writer_status(&out.file, spec->path, err);
}
