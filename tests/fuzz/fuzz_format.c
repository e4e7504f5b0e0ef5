/* Reads the input as a data file of the format FORMAT_NAME. A file that is accepted must give sound rows, and
 * the same rows in small chunks under its own schema as in large ones. Only the large ones come from kept
 * runs. Packing must change no value. */
#include "base/memory.h"
#include "dataset/index.h"
#include "input.h"
#include <math.h>
#include <string.h>
#include <xxhash.h>

/* A few bytes can state a sparse matrix of any size, which is valid but slow. */
enum { MOST_ROWS = 100000 };

static bool is_wanted(char *path, size_t size)
{
    source probe = {.file = {.path = path, .size = (int64_t)size}};
    return !source_recognise(&probe, &(error){0}) && !strcmp(probe.format->name, FORMAT_NAME);
}

static uint64_t hash_rows(uint64_t hash, const row_buffer *rows, const schema *data_schema)
{
    size_t size = element_size(rows->type);
    for (size_t i = 0; i < rows->count; i++) {
        size_t start = rows->sparse ? (size_t)rows->starts[i] : i * rows->width;
        size_t count = rows->sparse ? (size_t)rows->starts[i + 1] - start : rows->width;
        for (size_t k = start; rows->sparse && k < start + count; k++)
            if ((size_t)rows->columns[k] >= rows->width ||
                (k > start && rows->columns[k] <= rows->columns[k - 1]))
                abort();
        if (find_not_finite(count, rows->type, (const char *)rows->values + start * size) < count)
            abort();
        const double *labels = rows->labelled ? row_buffer_labels(rows, i) : NULL;
        size_t width = label_width(rows->layout);
        if (labels && (find_not_finite(width, ELEMENT_F64, labels) < width ||
                       (data_schema->classes.count && *labels >= (double)data_schema->classes.count) ||
                       (rows->layout.weighted && labels[width - 1] < 0)))
            abort();
        hash = XXH3_64bits_withSeed((const char *)rows->values + start * size, count * size, hash);
    }
    return hash;
}

/* A hash of all rows, or 0 if the file is refused. */
static uint64_t read_all(dataset_index *files, char *path, const schema *known, size_t span_bytes)
{
    static settings options;
    comm solo = comm_solo();
    error err = {0};
    uint64_t hash = 1;
    options.has.memory = known;
    *files = (dataset_index){.rules = {.options = &options, .need = NEED_ANY_LABELS, .memory = 1 << 30}};
    dataset_index_request request = {
        .paths = &(text_list){&path, 1, 1}, .known = known, .lone_files = true, .span_bytes = span_bytes};
    if (dataset_index_open(&solo, &solo, &request, files, &err) || files->rows > MOST_ROWS)
        return 0;
    for (size_t i = 0; i < files->chunk_count && !failed(&err); i++) {
        row_buffer rows = dataset_index_buffer(files);
        if (!dataset_index_read(files, i, &rows, &err))
            hash = hash_rows(hash, &rows, &files->rules.data_schema);
        row_buffer_free(&rows);
    }
    return failed(&err) ? 0 : hash;
}

/* Of the first chunk. */
static void check_packing(dataset_index *files)
{
    error err = {0};
    row_buffer rows = dataset_index_buffer(files);
    dataset_index_read(files, 0, &rows, &err);
    dataset_index_expect(files, 0, files->rows);
    dataset_index_pack(files);
    row_buffer records = dataset_index_buffer(files);
    double *values = allocate(rows.count * rows.width, sizeof *values, &err);
    if (dataset_index_read(files, 0, &records, &err))
        abort();
    row_packing_unpack(files->packing, records.count, records.values, values);
    for (size_t k = 0; k < rows.count * rows.width; k++)
        if (values[k] != ((const double *)rows.values)[k])
            abort();
    free(values);
    row_buffer_free(&records);
    row_buffer_free(&rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = input_as_file(data, size);
    if (!is_wanted(path, size))
        return 0;
    dataset_index large, small = {0};
    uint64_t hash = read_all(&large, path, NULL, 1 << 26);
    if (hash && read_all(&small, path, &large.rules.data_schema, 1 << 10) != hash)
        abort();
    if (hash && large.packing)
        check_packing(&large);
    dataset_index_close(&small);
    dataset_index_close(&large);
    return 0;
}
