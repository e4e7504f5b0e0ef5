/* Loading a dataset index into a host's shared memory. */
#include "dataset/resident.h"
#include "base/memory.h"
#include "data/holdout.h"
#include <string.h>

/* The block's arrays, to be written. */
typedef struct arrays {
    char *values;
    int64_t *starts;
    int32_t *columns;
    double *labels;
} arrays;

static size_t whole_lines(size_t bytes) { return (bytes + 63) / 64 * 64; }

static void copy_bytes(void *to, const void *from, size_t size)
{
    host_memory_map_pages(to, size, true);
    memcpy(to, from, size);
}

/* Puts a chunk's rows at `row`, and their entries at `entry`. The start of a row is written as the end of the
 * row before it. */
static void place_chunk(const row_buffer *rows, int64_t row, int64_t entry, const arrays *to)
{
    size_t size = element_size(rows->type), labels = label_width(rows->layout),
           entries = rows->sparse ? (size_t)rows->starts[rows->count] : rows->count * rows->width;
    copy_bytes(to->values + (size_t)entry * size, rows->values, entries * size);
    if (rows->labelled)
        memcpy(to->labels + (size_t)row * labels, rows->labels, rows->count * labels * sizeof *to->labels);
    if (rows->sparse)
        copy_bytes(to->columns + entry, rows->columns, entries * sizeof *to->columns);
    for (size_t i = 1; rows->sparse && i <= rows->count; i++)
        to->starts[(size_t)row + i] = entry + rows->starts[i];
}

static void load_share(dataset_index *files, int part, int parts, const arrays *to, error *err)
{
    size_t first = (size_t)share_start((int64_t)files->chunk_count, part, parts),
           end = (size_t)share_start((int64_t)files->chunk_count, part + 1, parts);
    row_buffer rows = dataset_index_buffer(files);
    int64_t entry = 0;
    dataset_index_expect(files, files->chunk_starts[first], files->chunk_starts[end]);
    for (size_t i = 0; i < end && !failed(err); entry += files->chunks[i++].entries) {
        rows.count = 0;
        if (i < first || dataset_index_read(files, i, &rows, err))
            continue;
        if (rows.sparse && rows.starts[rows.count] > files->chunks[i].entries)
            fail(err, EASGD_ERR_INPUT, "%s changed while it was being read", files->awake->file.path);
        else
            place_chunk(&rows, files->chunk_starts[i], entry, to);
        log_progress(files->rules.logs, (double)(i - first) / (double)(end - first), "reading %s",
                     files->awake->file.path);
    }
    row_buffer_free(&rows);
}

/* A sparse chunk that had fewer entries than the scan allowed for leaves a gap behind it. */
static void close_gaps(const dataset_index *files, const arrays *to)
{
    size_t size = element_size(files->type);
    int64_t placed = 0;
    for (size_t i = 0; i < files->chunk_count; placed += files->chunks[i++].entries) {
        int64_t first = files->chunk_starts[i], end = files->chunk_starts[i + 1], wanted = to->starts[first];
        size_t entries = (size_t)(to->starts[end] - placed);
        if (wanted == placed)
            continue;
        memmove(to->values + (size_t)wanted * size, to->values + (size_t)placed * size, entries * size);
        memmove(to->columns + wanted, to->columns + placed, entries * sizeof *to->columns);
        for (int64_t row = first + 1; row <= end; row++)
            to->starts[row] -= placed - wanted;
    }
}

easgd_status resident_load(const comm *host, dataset_index *files, int64_t spare_rows, int64_t spare_entries,
                           resident_rows *out, error *err)
{
    bool sparse = files->rules.data_schema.sparse;
    label_layout layout = files->rules.data_schema.layout;
    size_t rows = (size_t)(files->rows + spare_rows), entries = (size_t)(files->entries + spare_entries);
    size_t labels_at = whole_lines(entries * element_size(files->type));
    size_t starts_at =
        labels_at + whole_lines(files->labelled ? rows * label_width(layout) * sizeof(double) : 0);
    size_t columns_at = starts_at + whole_lines(sparse ? (rows + 1) * sizeof(int64_t) : 0);
    if (host_memory_create(host, columns_at + whole_lines(sparse ? entries * sizeof(int32_t) : 0),
                           &out->memory, err))
        return err->status;
    char *bytes = out->memory.bytes;
    arrays to = {.values = bytes,
                 .labels = files->labelled ? (void *)(bytes + labels_at) : NULL,
                 .starts = sparse ? (void *)(bytes + starts_at) : NULL,
                 .columns = sparse ? (void *)(bytes + columns_at) : NULL};
    bool shared = out->memory.shared;
    if (files->rows)
        load_share(files, shared ? host->rank : 0, shared ? host->size : 1, &to, err);
    if (!comm_agree(host, err) && sparse && (!shared || !host->rank))
        close_gaps(files, &to);
    if (!failed(err) && shared && host->size > 1)
        host_memory_map_pages(bytes, spare_rows ? 0 : out->memory.size, false);
    comm_barrier(host);
    out->block = (row_block){.count = (size_t)files->rows,
                             .width = files->rules.data_schema.width,
                             .type = files->type,
                             .values = to.values,
                             .starts = to.starts,
                             .columns = to.columns,
                             .labels = to.labels,
                             .layout = layout};
    return err->status;
}
