/* Reading a rank's share of a linear system, and starting guesses. */
#include "dataset/system_share.h"
#include "base/memory.h"
#include "data/holdout.h"
#include "dataset/index.h"
#include <string.h>

/* Appends a chunk, or as much of it as lies between the rows `first` and `end`. */
static void append_chunk(dataset_index *files, size_t index, int64_t first, int64_t end, row_buffer *out,
                         error *err)
{
    int64_t start = files->chunk_starts[index], stop = files->chunk_starts[index + 1];
    if (start >= first && stop <= end) {
        dataset_index_read(files, index, out, err);
        return;
    }
    row_buffer whole = dataset_index_buffer(files);
    dataset_index_read(files, index, &whole, err);
    row_block block = row_buffer_view(&whole);
    for (int64_t row = MAX(first, start) - start; row < MIN(end, stop) - start && !failed(err); row++)
        row_buffer_append(out, &(batch){&block, &row, 1}, err);
    row_buffer_free(&whole);
}

static void read_share(const comm *world, dataset_index *files, system_share *out, error *err)
{
    int64_t first = share_start(files->rows, world->rank, world->size),
            end = share_start(files->rows, world->rank + 1, world->size);
    size_t first_chunk = dataset_index_find(files, first),
           end_chunk = first < end ? dataset_index_find(files, end - 1) + 1 : first_chunk, entries = 0;
    for (size_t i = first_chunk; i < end_chunk; i++)
        entries += (size_t)files->chunks[i].entries;
    files->type = ELEMENT_F64;
    out->storage = dataset_index_buffer(files);
    row_buffer_reserve(&out->storage, (size_t)(end - first), entries, err);
    dataset_index_expect(files, first, end);
    for (size_t i = first_chunk; i < end_chunk && !failed(err); i++)
        append_chunk(files, i, first, end, &out->storage, err);
    out->block = row_buffer_view(&out->storage);
    out->first_row = first;
    out->rows = files->rows;
    out->data_schema = files->rules.data_schema;
    files->rules.data_schema = (schema){0};
}

easgd_status system_share_read(const comm *world, const text_list *paths, const char *rhs_path,
                               const settings *options, const logger *logs, system_share *out, error *err)
{
    comm host = comm_split_host(world);
    text_list rhs = {0};
    if (rhs_path)
        text_list_add(&rhs, rhs_path, err);
    dataset_index files = {.rules = {.options = options,
                                     .logs = logs,
                                     .need = NEED_LABELS,
                                     .exact = true,
                                     .memory = available_memory() / (size_t)host.size}};
    dataset_index_request request = {.paths = paths,
                                     .label_paths = rhs_path ? &rhs : NULL,
                                     .labels = LABELS_TARGETS,
                                     .span_bytes = SIZE_MAX};
    *out = (system_share){0};
    if (!dataset_index_open(world, &host, &request, &files, err))
        read_share(world, &files, out, err);
    dataset_index_close(&files);
    text_list_free(&rhs);
    comm_free(&host);
    if (comm_agree(world, err))
        system_share_free(out);
    return err->status;
}

void system_share_free(system_share *share)
{
    schema_free(&share->data_schema);
    row_buffer_free(&share->storage);
    *share = (system_share){0};
}

/* Of an export with further columns, only so many `leading` ones are read; 0 for all of any file. */
static double *read_numbers(const char *path, size_t leading, size_t *rows, size_t *columns, error *err)
{
    settings *options = allocate(1, sizeof *options, err);
    if (!options)
        return NULL;
    reading rules = {.options = options,
                     .need = NEED_NO_LABELS,
                     .exact = true,
                     .memory = available_memory(),
                     .data_schema = {.labels = LABELS_TARGETS}};
    rules.classes.data_schema = &rules.data_schema;
    array items = {0};
    double *values = NULL;
    for (size_t k = 1; k <= leading; k++)
        text_list_take(&options->target, text_format(err, "%zu", k), err);
    options->has.target = leading > 0;
    if (!failed(err))
        dataset_index_open_vector(path, &rules, &rules.scratch, &items, err);
    *rows = (size_t)items.rows;
    *columns = items.width;
    rules.data_schema.layout.targets = items.width > 1 ? items.width : 0;
    if (!failed(err) && (values = allocate(*rows * *columns, sizeof *values, err)))
        label_array_read(&items, &rules, 0, *rows, values, err);
    bool headed = leading > 0 && items.headings.count == leading &&
                  !strncmp(items.headings.items[leading - 1], "solution", strlen("solution"));
    if (leading > 0 && !headed)
        fail(err, EASGD_ERR_INPUT, "%s is no export of a solve", path);
    array_free(&items);
    spool_free(&rules.scratch);
    settings_free(options);
    free(options);
    if (!failed(err))
        return values;
    free(values);
    return NULL;
}

double *solution_read(const char *path, size_t sides, size_t *rows, size_t *columns, error *err)
{
    error cause = {0};
    double *values = read_numbers(path, 0, rows, columns, &cause);
    if (!values && text_ends_with(path, ".csv"))
        values = read_numbers(path, sides, rows, columns, &(error){0});
    if (!values)
        fail(err, cause.status, "%s", cause.message);
    return values;
}
