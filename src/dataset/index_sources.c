/* Opening the files of a dataset index, and joining each to its labels and weights where those are in another
 * file. */
#include "base/file.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "dataset/data_paths.h"
#include "dataset/index.h"
#include "formats/table/columns.h"
#include <string.h>

/* Moves an array out of its source, with a path of its own. */
static void take_array(source *from, array *out, error *err)
{
    array_free(out);
    *out = from->values;
    out->file.path = out->owned_path = text_format(err, "%s", from->file.path);
    from->values = (array){0};
}

/* The names that a table gives its labels, or else its values. Row numbers must not pass for a target. */
static void take_headings(const dataset_index *files, bool are_labels, text_list *out, error *err)
{
    const schema *data_schema = &files->rules.data_schema;
    if (!data_schema->named_columns)
        return;
    (files->labelled ? schema_label_column_names : schema_feature_names)(data_schema, out, err);
    for (size_t j = 0; are_labels && !files->labelled && j < data_schema->column_count; j++)
        if (data_schema->columns[j].role == COLUMN_NUMBER && table_column_is_key(data_schema, j))
            fail(err, EASGD_ERR_INPUT,
                 "%s: the column '%s' does not look like a label; pick those with --target",
                 files->sources->file.path, data_schema->columns[j].name);
}

/* Puts a small dataset's labels, or else its values, into an array in memory. */
static void load_array(dataset_index *files, bool are_labels, array *out, error *err)
{
    row_buffer rows = dataset_index_buffer(files);
    rows.sparse = false;
    rows.type = ELEMENT_F64;
    dataset_index_expect(files, 0, files->rows);
    for (size_t i = 0; i < files->chunk_count && !failed(err); i++)
        dataset_index_read(files, i, &rows, err);
    bool from_labels = files->labelled;
    *out = (array){.rank = 2,
                   .sizes = {files->rows, (int64_t)(from_labels ? label_count(rows.layout) : rows.width)},
                   .item = {.kind = ITEM_FLOAT, .size = 8},
                   .memory = from_labels ? rows.labels : rows.values,
                   .coded = from_labels && files->rules.data_schema.labels == LABELS_CLASSES};
    out->file.path = out->owned_path = text_format(err, "%s", files->sources->file.path);
    out->names = files->rules.data_schema.classes;
    files->rules.data_schema.classes = (dictionary){0};
    free(from_labels ? rows.values : rows.labels);
    if (!failed(err) && !array_measure(out, err))
        take_headings(files, are_labels, &out->headings, err);
}

/* Sparse targets are read from Matrix Market alone: in another format they are more likely to be features. */
static bool is_sparse_matrix(const dataset_index *files, bool are_labels)
{
    const schema *data_schema = &files->rules.data_schema;
    bool targets =
        are_labels && files->sources->format == &matrix_market_format && data_schema->width <= MAX_TARGETS;
    return data_schema->sparse && files->rows > 1 && data_schema->width > 1 && !targets;
}

static void open_vector(const char *path, const reading *outer, bool of_weights, spool *scratch, array *out,
                        error *err)
{
    comm solo = comm_solo();
    text_list paths = {0};
    bool is_guess = outer->exact && outer->need == NEED_NO_LABELS, are_labels = !is_guess && !of_weights;
    dataset_index files = {.rules = {.options = outer->options,
                                     .need = of_weights ? NEED_NO_LABELS : NEED_ANY_LABELS,
                                     .exact = true,
                                     .vector = true,
                                     .of_weights = of_weights,
                                     .memory = outer->memory,
                                     .scratch = *scratch}};
    dataset_index_request request = {.paths = &paths,
                                     .labels = outer->exact ? LABELS_TARGETS : LABELS_AUTOMATIC,
                                     .lone_files = true,
                                     .span_bytes = SIZE_MAX};
    if (outer->options->y.count > 1)
        request.labels = LABELS_TARGETS;
    if (!text_list_add(&paths, path, err) && !dataset_index_open(&solo, &solo, &request, &files, err)) {
        if (files.source_count > 1)
            fail(err, EASGD_ERR_INPUT, "%s is a folder of several files, where one vector should be", path);
        else if (is_sparse_matrix(&files, are_labels))
            fail(err, EASGD_ERR_INPUT, "%s holds a sparse matrix, where a vector should be", path);
        else if (files.sources->values.present)
            take_array(files.sources, out, err);
        else
            load_array(&files, are_labels && (!outer->exact || files.rules.data_schema.width > 1), out, err);
        array_stand_upright(out);
    }
    *scratch = files.rules.scratch;
    files.rules.scratch = (spool){0};
    dataset_index_close(&files);
    text_list_free(&paths);
}

easgd_status dataset_index_open_vector(const char *path, const reading *outer, spool *scratch, array *out,
                                       error *err)
{
    open_vector(path, outer, false, scratch, out, err);
    return err->status;
}

static bool is_bare_array(const source *from)
{
    return from->format == &npy_format || from->format == &idx_format;
}
static bool is_vector(const source *from) { return is_bare_array(from) && from->width == 1; }

/* The source whose labels, by its name, are in `labels`; or else the first without any that has as many rows.
 */
static source *find_partner(dataset_index *files, const source *labels, error *err)
{
    source *fitting = NULL, *any = NULL;
    for (source *from = files->sources; from < files->sources + files->source_count; from++) {
        if (from == labels || !is_bare_array(from) || from->labels.present)
            continue;
        char *twin = data_paths_label_twin(from->file.path, err);
        bool named = twin && !strcmp(twin, labels->file.path);
        free(twin);
        /* Given second, these are one-hot labels, targets or a row of labels: they could not be more rows. */
        bool shaped = files->source_count == 2 && from < labels && !is_vector(from) &&
                      from->width != labels->width &&
                      from->rows == (labels->rows == 1 ? (int64_t)labels->width : labels->rows);
        if (named || shaped)
            return from;
        any = any || is_vector(from) ? any : from;
        fitting = fitting || is_vector(from) || from->rows != labels->rows ? fitting : from;
    }
    return !is_vector(labels) ? NULL : fitting ? fitting : any;
}

static void remove_closed_sources(dataset_index *files)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->source_count; i++)
        if (files->sources[i].file.path)
            files->sources[kept++] = files->sources[i];
    files->source_count = kept;
}

/* Among NumPy and IDX files, a vector is the labels of a matrix, and no source of its own. So is a matrix
 * that is named as those of another. */
static void pair_arrays(dataset_index *files, error *err)
{
    bool two = files->source_count == 2;
    text_list twins = {0};
    for (const source *from = files->sources; from < files->sources + files->source_count; from++)
        if (is_bare_array(from))
            text_list_take(&twins, data_paths_label_twin(from->file.path, err), err);
    for (size_t i = 0; i < files->source_count && !failed(err); i++) {
        source *labels = &files->sources[i];
        bool possible = is_bare_array(labels) &&
                        (two || is_vector(labels) || text_list_find(&twins, labels->file.path) < twins.count);
        source *partner = possible ? find_partner(files, labels, err) : NULL;
        if (partner) {
            take_array(labels, &partner->labels, err);
            if (partner->rows != 1)
                array_stand_upright(&partner->labels);
            source_close(labels);
        }
    }
    text_list_free(&twins);
    remove_closed_sources(files);
}

/* --y names files for data that has no datasets. A schema's user has other rows, and so other labels. */
static bool y_names_files(const source *from, const reading *rules)
{
    const text_list *names = &rules->options->y;
    return names->count && !source_names_arrays(from) && !from->inline_labels &&
           file_exists(names->items[0]) && (!rules->known || rules->need == NEED_ALL_ROWS);
}

/* Their columns go side by side. */
static void open_label_files(source *from, char *const *paths, size_t count, reading *rules, error *err)
{
    array *parts = allocate(count, sizeof *parts, err);
    if (!parts)
        return;
    for (size_t i = 0; i < count && !failed(err); i++) {
        array *part = &parts[i];
        if (!dataset_index_open_vector(paths[i], rules, &rules->scratch, part, err) &&
            reading_is_transposed(rules) && !part->memory && array_fits_transposed(part, from->rows)) {
            array_transpose(part);
            array_measure(part, err);
        }
    }
    array_free(&from->labels);
    array_join(parts, count, &from->labels, err);
}

static void find_label_files(source *from, reading *rules, error *err)
{
    text_list twin = {0};
    const text_list *paths = y_names_files(from, rules) ? &rules->options->y : &twin;
    if (paths == &twin && is_bare_array(from))
        text_list_take(&twin, data_paths_label_twin(from->file.path, err), err);
    if (paths->count)
        open_label_files(from, paths->items, paths->count, rules, err);
    for (size_t i = 0; i < paths->count && !failed(err); i++)
        log_note(rules->logs, "%s: labels from %s", from->file.path, paths->items[i]);
    text_list_free(&twin);
}

/* --weights names a file if the data has no such column or dataset. */
static void attach_weights(dataset_index *files, error *err)
{
    reading *rules = &files->rules;
    const char *path = rules->borrowed_weights ? NULL : reading_weight_option(rules);
    for (source *from = files->sources; path && from < files->sources + files->source_count && !failed(err);
         from++) {
        if (from->weight_name)
            continue;
        if (!file_exists(path))
            fail(err, EASGD_ERR_INPUT,
                 "%s has no column or dataset '%s' for --weights, and there is no such file", from->file.path,
                 path);
        else if (files->source_count > 1)
            fail(err, EASGD_ERR_INPUT,
                 "the weights in %s are for one file of data, but there are %zu; put each file's weights in "
                 "it, "
                 "or import each with its own",
                 path, files->source_count);
        else
            open_vector(path, rules, true, &rules->scratch, &from->weights, err);
        from->weight_name = text_format(err, "%s", path);
        if (!failed(err))
            weight_array_check(&from->weights, -1, from->file.path, err);
        source_rest(from);
    }
}

static void attach_labels(const dataset_index_request *request, dataset_index *files, error *err)
{
    const text_list *given = request->label_paths;
    if (given && given->count != files->source_count)
        fail(err, EASGD_ERR_INPUT,
             "there are %zu files of data and %zu of labels or right-hand sides; each needs one",
             files->source_count, given->count);
    if (!given)
        remove_closed_sources(files);
    if (!given && !request->lone_files)
        pair_arrays(files, err);
    for (size_t i = 0; i < files->source_count && !failed(err); i++) {
        source *from = &files->sources[i];
        if (!from->file.path)
            continue;
        if (given)
            open_label_files(from, &given->items[i], 1, &files->rules, err);
        else if (!request->lone_files && !from->labels.present)
            find_label_files(from, &files->rules, err);
        source_rest(from);
    }
    remove_closed_sources(files);
}

static void refuse_mixture(const source *first, const source *from, error *err)
{
    if (first && source_is_table(from) != source_is_table(first))
        fail(err, EASGD_ERR_INPUT,
             "%s and %s cannot be read together, as only %s is a table; give a file of labels with --labels",
             first->file.path, from->file.path, (source_is_table(from) ? from : first)->file.path);
}

/* `first` is the first source that has rows, or NULL. Whether HDF5 is a table shows only once it is open. */
static void open_source(dataset_index *files, const source *first, source *from, error *err)
{
    if (!source_recognise(from, err) && from->format != &hdf5_format)
        refuse_mixture(first, from, err);
    if (!failed(err) && !from->format->open(from, &files->rules, err))
        refuse_mixture(first, from, err);
    source_rest(from);
}

/* Closes the files that have no rows, as a parallel writer leaves them, unless there are no others. */
static void open_each_source(dataset_index *files, error *err)
{
    const source *first = NULL;
    error empty = {0};
    size_t empty_count = 0;
    for (source *from = files->sources; from < files->sources + files->source_count && !failed(err); from++) {
        error cause = {0};
        open_source(files, first, from, &cause);
        if (failed(&cause))
            fail(from->empty ? &empty : err, cause.status, "%s", cause.message);
        empty_count += from->empty;
        if (from->empty)
            source_close(from);
        else if (!first)
            first = from;
    }
    if (!first)
        fail(err, empty.status, "%s", empty.message);
    else if (empty_count && !failed(err))
        log_note(files->rules.logs, "%s; files without rows are left out, %zu in all", empty.message,
                 empty_count);
}

easgd_status dataset_index_open_sources(const comm *host, const dataset_index_request *request,
                                        dataset_index *files, error *err)
{
    text_list paths = {0};
    data_paths_expand(request->paths, &paths, err);
    input_file *inputs = allocate(paths.count, sizeof *inputs, err);
    files->sources = allocate(paths.count, sizeof *files->sources, err);
    for (size_t i = 0; i < paths.count && !failed(err); i++)
        inputs[i].path = paths.items[i];
    const settings *options = files->rules.options;
    input_files_prepare(host, inputs, paths.count, options->has.encoding ? options->encoding : NULL,
                        &files->rules.scratch, err);
    label_need need = files->rules.need;
    if (request->label_paths)
        files->rules.need = NEED_NO_LABELS;
    for (size_t i = 0; i < paths.count && !failed(err); i++) {
        files->sources[files->source_count++].file = inputs[i];
        paths.items[i] = NULL;
    }
    if (!failed(err))
        open_each_source(files, err);
    files->rules.need = need;
    if (!failed(err))
        attach_labels(request, files, err);
    if (!failed(err))
        attach_weights(files, err);
    free(inputs);
    text_list_free(&paths);
    return err->status;
}
