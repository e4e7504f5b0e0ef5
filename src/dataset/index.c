/* Settling the schema and the chunks of a dataset index, and reading a chunk under that schema. */
#include "dataset/index.h"
#include "base/memory.h"
#include "data/codes/recoding.h"
#include "data/holdout.h"
#include "data/input_limits.h"
#include "formats/table/kept_runs.h"
#include <math.h>
#include <string.h>
#include <xxhash.h>

/* A span should mix at least the first number of chunks, and mixes the second if the format lets them be
 * small. */
enum { FEWEST_MIXED = 24, USUALLY_MIXED = 256, SMALLEST_CHUNK = 1 << 10, LARGEST_CHUNK = 1 << 18 };

static void start_rules(const dataset_index_request *request, reading *rules, error *err)
{
    const text_list *missing = &rules->options->missing;
    rules->known = request->known;
    rules->wanted = request->labels;
    rules->chunk_bytes = MIN(MAX(request->span_bytes / USUALLY_MIXED, SMALLEST_CHUNK), LARGEST_CHUNK);
    dataset_index_check_targets(rules, err);
    if (request->known)
        schema_copy(request->known, &rules->data_schema, err);
    rules->data_schema.transposed = reading_is_transposed(rules);
    rules->numeric_labels = labels_are_numbers(&rules->data_schema);
    for (size_t i = 0; i < missing->count; i++)
        text_list_add(&rules->data_schema.missing, missing->items[i], err);
    for (size_t i = 0; i < rules->options->not_missing.count; i++)
        text_list_add(&rules->data_schema.not_missing, rules->options->not_missing.items[i], err);
}

/* Collective. Ranks on different hosts may see different files under one name. */
static void check_same_files(const comm *world, const dataset_index *files, error *err)
{
    uint64_t hash = files->source_count;
    for (size_t i = 0; i < files->source_count; i++)
        hash = XXH3_64bits_withSeed(&files->sources[i].file.size, sizeof(int64_t), hash);
    if (!comm_all_same(world, &hash, sizeof hash))
        fail(err, EASGD_ERR_INPUT,
             "the ranks see different files at %s; every host needs the same data, unless train has "
             "--host-local",
             files->sources->file.path);
}

/* Collective. */
static void scan_and_decide(const comm *world, const comm *host, const dataset_index_request *request,
                            dataset_index *files, scan_result *found, error *err)
{
    const comm *sharing = request->host_local ? host : world;
    const format *deciding = NULL;
    for (size_t i = 0; i < files->source_count; i++)
        deciding = files->sources[i].format->decide ? files->sources[i].format : deciding;
    kept_runs_create(host, files->sources, files->source_count, &files->rules);
    for (bool again = true; again;) {
        again = false;
        dataset_index_scan(sharing, files, found, err);
        if (request->host_local && !dataset_index_agree(world, request, err))
            dataset_index_join_hosts(world, sharing, files->rules.data_schema.column_count, found, err);
        if (failed(err))
            return;
        if (deciding)
            deciding->decide(&files->rules, found, &again, err);
        again &= !comm_agree(world, err);
    }
}

/* Shards that were imported from a table bring its columns along. Those of separate imports may code the same
 * column differently, and then their values do not mean the same. */
static void compare_stored_schemas(const dataset_index *files, error *err)
{
    const source *first = files->sources;
    json_t *known =
        files->rules.known && first->stored_schema ? schema_to_json(&files->rules.data_schema, err) : NULL;
    for (const source *from = first; from < first + files->source_count; from++) {
        bool foreign = !schema_json_same_columns(from->stored_schema, known);
        if (foreign || !schema_json_same_rows(from->stored_schema, first->stored_schema))
            fail(err, EASGD_ERR_INPUT,
                 "%s was imported with other columns or categories than %s; import it with --like, or give "
                 "the table itself",
                 from->file.path, foreign ? "the training data" : first->file.path);
    }
    json_decref(known);
}

/* Under a known schema, shards keep their own form of its rows, and other arrays have indicator features. */
static void adopt_stored_rows(schema *known, const schema *stored, error *err)
{
    bool sparse = known->sparse;
    if (stored->column_count && known->column_count) {
        schema_take_rows(known, stored, err);
    } else if (known->column_count) {
        schema_set_coded(known, false);
        known->sparse = sparse;
    }
}

static void adopt_stored_schema(dataset_index *files, label_kind *wanted, error *err)
{
    schema *data_schema = &files->rules.data_schema, stored = {0};
    const source *first = files->sources;
    error cause = {0};
    compare_stored_schemas(files, err);
    if (first->stored_schema && !failed(err) && schema_from_json(first->stored_schema, &stored, &cause))
        fail(err, cause.status, "%s: %s", first->file.path, cause.message);
    if (failed(err) || source_is_table(first)) {
        schema_free(&stored);
        return;
    }
    if (files->rules.known) {
        if (stored.coded && !data_schema->column_count)
            fail(err, EASGD_ERR_INPUT,
                 "%s holds the codes of a table's categories, but the training data was no table",
                 first->file.path);
        adopt_stored_rows(data_schema, &stored, err);
    } else if (first->stored_schema && stored.width == first->width) {
        bool stars = files->rules.identifiers && stored.numeric_classes && stored.classes.count > 2;
        *wanted =
            *wanted == LABELS_AUTOMATIC && stored.labels != LABELS_NONE && !stars ? stored.labels : *wanted;
        dictionary_free(&stored.classes);
        schema replaced = *data_schema;
        *data_schema = stored;
        stored = replaced;
    }
    schema_free(&stored);
}

static bool codes_fit_bytes(const schema *data_schema)
{
    for (size_t j = 0; data_schema->coded && j < data_schema->column_count; j++)
        if (data_schema->columns[j].levels.count > UINT8_MAX)
            return false;
    return true;
}

/* Collective. */
static void settle_features(const comm *world, dataset_index *files, error *err)
{
    schema *data_schema = &files->rules.data_schema;
    const source *first = files->sources, *end = first + files->source_count;
    for (const source *from = first; from < end && !files->rules.known; from++) {
        data_schema->sparse |= from->sparse;
        data_schema->width = MAX(data_schema->width, from->width);
    }
    int64_t most[] = {data_schema->sparse, (int64_t)data_schema->width, 0};
    for (const source *from = first; from < end; from++)
        most[2] = MAX(most[2], (int64_t)element_size(from->type));
    comm_reduce(world, REDUCE_MAX, ELEMENT_I64, most, COUNT_OF(most));
    data_schema->sparse = most[0];
    data_schema->width = (size_t)most[1];
    files->type = most[2] == sizeof(double) || schema_count_columns(data_schema, COLUMN_DATE) ? ELEMENT_F64
                  : most[2] > 1 || data_schema->sparse || !codes_fit_bytes(data_schema)       ? ELEMENT_F32
                                                                                              : ELEMENT_U8;
    for (const source *from = first; from < end; from++) {
        if (!from->width || from->width == data_schema->width || (from->sparse && data_schema->sparse))
            continue;
        if (files->rules.known)
            fail(err, EASGD_ERR_INPUT, "%s has %zu features in a row, but the model takes %zu",
                 from->file.path, from->width, data_schema->width);
        fail(err, EASGD_ERR_INPUT, "%s has %zu features in a row, but another file has %zu", from->file.path,
             from->width, data_schema->width);
    }
    if (schema_indicator_width(data_schema) > MAX_FEATURES)
        fail(err, EASGD_ERR_INPUT, "%s gives %zu features; the limit is %d", first->file.path,
             schema_indicator_width(data_schema), MAX_FEATURES);
    if (!data_schema->width && !files->rules.vector)
        fail(err, EASGD_ERR_INPUT, "%s has no features%s", first->file.path,
             data_schema->column_count == 1 ? ": its lines have only one column"
             : data_schema->column_count    ? ": every column but the label was dropped"
                                            : "");
}

/* Turns the chunks' counts of rows and lines into places. */
static void place_chunks(dataset_index *files, scan_result *found, error *err)
{
    int64_t row = 0, line = 1;
    for (size_t i = 0; i < found->chunk_count; i++) {
        chunk *part = &found->chunks[i];
        if (i && part->source != part[-1].source) {
            row = 0;
            line = 1;
        }
        int64_t lines = part->line;
        part->first = row;
        part->line = line;
        line += lines;
        row += part->rows;
        files->sources[part->source].rows = row;
        files->rows += part->rows;
    }
    if (!files->rows)
        fail(err, EASGD_ERR_INPUT, "%s has no rows %s", files->sources->file.path,
             found->counts.unlabelled ? "with a label" : "of data");
}

static void settle_span(const dataset_index_request *request, size_t row_bytes, dataset_index *files)
{
    size_t needed = 0;
    for (const source *from = files->sources; from < files->sources + files->source_count; from++)
        needed =
            MAX(needed, (size_t)MIN(from->values.storage_chunk_rows, from->rows) * row_bytes * FEWEST_MIXED);
    files->span_bytes = MAX(request->span_bytes, MIN(needed, request->span_limit));
    files->storage_chunks_cut = needed / 2 > files->span_bytes;
}

/* Keeps the chunks that have rows. Dense ones may be too large to mix, as whole storage chunks or once they
 * are numbers; those are cut, at the price of reading some bytes twice. */
static void take_chunks(dataset_index *files, const scan_result *found, const dataset_index_request *request,
                        error *err)
{
    const schema *data_schema = &files->rules.data_schema;
    size_t label_bytes = label_width(data_schema->layout) * sizeof(double);
    size_t row_bytes = data_schema->width * element_size(files->type) + label_bytes, capacity = 0;
    settle_span(request, row_bytes, files);
    int64_t most_rows = (int64_t)MAX(1, files->span_bytes / FEWEST_MIXED / row_bytes);
    for (const chunk *whole = found->chunks; whole < found->chunks + found->chunk_count; whole++) {
        bool sparse = files->sources[whole->source].sparse;
        int64_t cuts = sparse ? whole->rows > 0 : (whole->rows + most_rows - 1) / most_rows;
        if (!reserve(&files->chunks, &capacity, files->chunk_count + (size_t)cuts, sizeof *whole, err))
            return;
        for (int64_t k = 0; k < cuts; k++) {
            chunk *part = &files->chunks[files->chunk_count++];
            int64_t skip = share_start(whole->rows, k, cuts);
            *part = *whole;
            part->first += skip;
            part->skip = whole->bytes ? (int32_t)skip : 0;
            part->rows = share_start(whole->rows, k + 1, cuts) - skip;
            part->entries = sparse ? whole->entries : part->rows * (int64_t)data_schema->width;
            files->entries += part->entries;
        }
    }
    files->chunk_starts = allocate(files->chunk_count + 1, sizeof *files->chunk_starts, err);
    for (size_t i = 0; i < files->chunk_count && !failed(err); i++)
        files->chunk_starts[i + 1] = files->chunk_starts[i] + files->chunks[i].rows;
}

/* Collective, and agrees on err. */
static void settle_schema(const comm *world, const dataset_index_request *request, dataset_index *files,
                          scan_result *found, error *err)
{
    label_kind wanted = request->labels;
    place_chunks(files, found, err);
    if (!failed(err))
        adopt_stored_schema(files, &wanted, err);
    if (!failed(err))
        dataset_index_check_options(request, files, err);
    if (dataset_index_agree(world, request, err))
        return;
    settle_features(world, files, err);
    dataset_index_settle_axes(world, files, err);
    if (!failed(err))
        dataset_index_settle_labels(files, found, wanted, err);
    dataset_index_agree(world, request, err);
}

/* A table of numbers alone stays a matrix, which any version reads. */
static void plan_packing(dataset_index *files, const scan_result *found, error *err)
{
    const schema *table = &files->rules.data_schema;
    if (files->rules.need == NEED_ANY_LABELS && source_is_table(files->sources) &&
        files->type == ELEMENT_F64 && !table->sparse && schema_version(table) == CODED_SCHEMA_VERSION &&
        (files->packing = row_packing_create(table, err)))
        row_packing_fit(files->packing, files->rules.known ? NULL : found->columns);
}

void dataset_index_pack(dataset_index *files)
{
    schema_bare_dates(&files->rules.data_schema);
    files->unpacked = dataset_index_buffer(files);
    files->packed = true;
}

easgd_status dataset_index_open(const comm *world, const comm *host, const dataset_index_request *request,
                                dataset_index *files, error *err)
{
    scan_result found = {0};
    pthread_mutex_init(&files->lock, NULL);
    start_rules(request, &files->rules, err);
    dataset_index_open_sources(host, request, files, err);
    size_t columns = files->rules.data_schema.column_count;
    if (dataset_index_agree(world, request, err))
        return err->status;
    check_same_files(request->host_local ? host : world, files, err);
    if (request->host_local)
        dataset_index_match_columns(world, files, err);
    if (!dataset_index_agree(world, request, err))
        scan_and_decide(world, host, request, files, &found, err);
    if (!failed(err))
        settle_schema(world, request, files, &found, err);
    if (!failed(err) && request->host_local) {
        dataset_index_match_labels(world, files, err);
        dataset_index_agree(world, request, err);
    }
    if (!failed(err) && !label_map_start(&files->rules.classes, &files->rules.data_schema, err))
        take_chunks(files, &found, request, err);
    if (!failed(err) && files->rules.known && files->labelled)
        dataset_index_tell_unseen(files, &found.labels, err);
    if (!failed(err))
        kept_runs_settle(files->rules.kept, &files->rules, err);
    if (!failed(err))
        plan_packing(files, &found, err);
    if (!failed(err))
        dataset_index_expect(files, 0, files->rows);
    scan_result_free(&found, columns);
    return comm_agree(world, err);
}

void dataset_index_release(dataset_index *files)
{
    for (size_t i = 0; i < files->source_count; i++)
        source_close(&files->sources[i]);
    spool_free(&files->rules.scratch);
    kept_runs_free(files->rules.kept);
    files->rules.kept = NULL;
    json_decref(files->rules.shard_schema);
    files->rules.shard_schema = NULL;
}

void dataset_index_close(dataset_index *files)
{
    dataset_index_release(files);
    free(files->sources);
    free(files->chunks);
    free(files->chunk_starts);
    row_packing_free(files->packing);
    row_buffer_free(&files->unpacked);
    free(files->rules.as_text);
    free(files->rules.date_watches);
    free(files->rules.many_levels);
    label_map_free(&files->rules.classes);
    schema_free(&files->rules.data_schema);
    *files = (dataset_index){0};
}

row_buffer dataset_index_buffer(const dataset_index *files)
{
    return (row_buffer){.width = files->packed ? files->packing->record_size : files->rules.data_schema.width,
                        .type = files->packed ? ELEMENT_U8 : files->type,
                        .sparse = files->rules.data_schema.sparse,
                        .labelled = files->labelled,
                        .layout = files->rules.data_schema.layout};
}

size_t dataset_index_row_bytes(const dataset_index *files)
{
    size_t size = element_size(files->type),
           label = files->labelled ? label_width(files->rules.data_schema.layout) * sizeof(double) : 0;
    if (!files->rules.data_schema.sparse)
        return files->rules.data_schema.width * size + label;
    return (size_t)files->entries * (size + sizeof(int32_t)) / (size_t)MAX(files->rows, 1) + sizeof(int64_t) +
           label;
}

size_t dataset_index_find(const dataset_index *files, int64_t row)
{
    size_t low = 0, high = files->chunk_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(files->chunk_starts[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

void dataset_index_expect(dataset_index *files, int64_t first, int64_t end)
{
    for (size_t i = 0; i < files->source_count; i++) {
        files->sources[i].wanted_first = files->sources[i].wanted_end = 0;
        source_rest(&files->sources[i]);
    }
    for (size_t i = first < end ? dataset_index_find(files, first) : files->chunk_count;
         i < files->chunk_count && files->chunk_starts[i] < end; i++) {
        source *from = &files->sources[files->chunks[i].source];
        from->wanted_first = from->wanted_end ? from->wanted_first : files->chunks[i].first;
        from->wanted_end = files->chunks[i].first + files->chunks[i].rows;
    }
}

/* Reads what is apart from the rows, which the format has read. A row that lacks one label lacks them all. */
static void complete_labels(source *from, const reading *rules, const chunk *part, double *labels, error *err)
{
    label_layout layout = rules->data_schema.layout;
    size_t rows = (size_t)part->rows, count = label_count(layout);
    if (from->labels.present)
        label_array_read(&from->labels, rules, part->first, rows, labels, err);
    if (layout.weighted && from->weights.present && !from->inline_weights)
        weight_array_read(&from->weights, rules, part->first, rows, labels, err);
    for (size_t i = 0; count > 1 && rules->need == NEED_ALL_ROWS && i < rows;
         i++, labels += label_width(layout))
        if (lacks_label(layout, labels))
            for (size_t k = 0; k < count; k++)
                labels[k] = NAN;
}

/* Appends rows that are dense or sparse as the source's are. */
static void read_as_stored(dataset_index *files, source *from, const chunk *part, row_buffer *out, error *err)
{
    size_t first = out->count, rows = (size_t)part->rows;
    if (row_buffer_reserve(out, rows, (size_t)part->entries, err))
        return;
    /* A weight in a column is judged before labels from elsewhere are read, so those must not be NaN. */
    double unread = from->labels.present ? 0 : NAN;
    bool filling = out->labelled && (!from->labels.present || from->inline_weights);
    for (size_t i = 0, count = filling ? rows * label_width(out->layout) : 0; i < count; i++)
        row_buffer_labels(out, first)[i] = unread;
    error cause = {0}; /* which a change to the file would explain better */
    if (!from->format->read(from, &files->rules, part, out, &cause) && out->count != first + rows)
        fail(&cause, EASGD_ERR_INPUT, "%s changed while it was being read", from->file.path);
    if (out->labelled && !failed(&cause))
        complete_labels(from, &files->rules, part, row_buffer_labels(out, first), &cause);
    input_file_check_unchanged(&from->file, err);
    if (from->labels.owned_path)
        input_file_check_unchanged(&from->labels.file, err);
    if (from->weights.owned_path)
        input_file_check_unchanged(&from->weights.file, err);
    if (failed(&cause))
        fail(err, cause.status, "%s", cause.message);
}

easgd_status dataset_index_read(dataset_index *files, size_t index, row_buffer *out, error *err)
{
    const chunk *part = &files->chunks[index];
    source *from = &files->sources[part->source];
    pthread_mutex_lock(&files->lock);
    if (files->awake && files->awake != from)
        source_rest(files->awake);
    files->awake = from;
    size_t first = out->count;
    if (files->packed) {
        read_as_stored(files, from, part, &files->unpacked, err);
        if (!failed(err))
            row_packing_pack(files->packing, &files->unpacked, out, err);
    } else if (from->sparse == out->sparse) {
        read_as_stored(files, from, part, out, err);
    } else {
        row_buffer stored = {.width = out->width,
                             .type = from->type,
                             .sparse = from->sparse,
                             .labelled = out->labelled,
                             .layout = out->layout};
        read_as_stored(files, from, part, &stored, err);
        row_block block = row_buffer_view(&stored);
        if (!failed(err))
            row_buffer_append(out, &(batch){.block = &block, .count = block.count}, err);
        row_buffer_free(&stored);
    }
    row_block all = row_buffer_view(out);
    if (!failed(err) && !source_is_table(from))
        codes_check(&files->rules.data_schema, &all, first, from->file.path, err);
    pthread_mutex_unlock(&files->lock);
    return err->status;
}
