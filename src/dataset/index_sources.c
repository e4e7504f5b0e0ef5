/* Opening the files of a dataset index, and joining each to its labels where those are in another file. */
#include "base/file.h"
#include "base/memory.h"
#include "dataset/data_paths.h"
#include "dataset/index.h"
#include <string.h>

/* Moves an array out of its source, with a path of its own. */
static void take_array(source *from, array *out, error *err)
{
    array_free(out);
    *out = from->values;
    out->file.path = out->owned_path = text_format(err, "%s", from->file.path);
    from->values = (array){0};
}

/* Puts a small dataset's labels, or else its values, into an array in memory. */
static void load_array(dataset_index *files, array *out, error *err)
{
    row_buffer rows = dataset_index_buffer(files);
    rows.sparse = false;
    rows.type = ELEMENT_F64;
    dataset_index_expect(files, 0, files->rows);
    for (size_t i = 0; i < files->chunk_count && !failed(err); i++)
        dataset_index_read(files, i, &rows, err);
    bool from_labels = files->labelled;
    *out = (array){.rank = 2,
                   .sizes = {files->rows, from_labels ? 1 : (int64_t)rows.width},
                   .item = {.kind = ITEM_FLOAT, .size = 8},
                   .memory = from_labels ? rows.labels : rows.values,
                   .coded = from_labels && files->rules.data_schema.labels == LABELS_CLASSES};
    out->file.path = out->owned_path = text_format(err, "%s", files->sources->file.path);
    out->names = files->rules.data_schema.classes;
    files->rules.data_schema.classes = (dictionary){0};
    free(from_labels ? rows.values : rows.labels);
    if (!failed(err))
        array_measure(out, err);
}

easgd_status dataset_index_open_vector(const char *path, const reading *outer, spool *scratch, array *out,
                                       error *err)
{
    comm solo = comm_solo();
    text_list paths = {0};
    dataset_index files = {.rules = {.options = outer->options,
                                     .need = NEED_ANY_LABELS,
                                     .exact = true,
                                     .vector = true,
                                     .memory = outer->memory,
                                     .scratch = *scratch}};
    dataset_index_request request = {.paths = &paths,
                                     .labels = outer->exact ? LABELS_TARGETS : LABELS_AUTOMATIC,
                                     .lone_files = true,
                                     .span_bytes = SIZE_MAX};
    if (!text_list_add(&paths, path, err) && !dataset_index_open(&solo, &solo, &request, &files, err)) {
        if (files.source_count > 1)
            fail(err, EASGD_ERR_INPUT, "%s is a folder of several files, where one vector should be", path);
        else if (files.rules.data_schema.sparse && files.rows > 1 && files.rules.data_schema.width > 1)
            fail(err, EASGD_ERR_INPUT, "%s holds a sparse matrix, where a vector should be", path);
        else if (files.sources->values.present)
            take_array(files.sources, out, err);
        else
            load_array(&files, out, err);
        array_stand_upright(out);
    }
    *scratch = files.rules.scratch;
    files.rules.scratch = (spool){0};
    dataset_index_close(&files);
    text_list_free(&paths);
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
        /* Given second, these are one-hot labels or a row of labels: they could not be more rows. */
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

/* Among NumPy and IDX files, a vector is the labels of a matrix, and no source of its own. */
static void pair_arrays(dataset_index *files, error *err)
{
    bool two = files->source_count == 2;
    for (size_t i = 0; i < files->source_count && !failed(err); i++) {
        source *labels = &files->sources[i];
        source *partner =
            is_bare_array(labels) && (two || is_vector(labels)) ? find_partner(files, labels, err) : NULL;
        if (partner) {
            take_array(labels, &partner->labels, err);
            if (partner->rows != 1)
                array_stand_upright(&partner->labels);
            source_close(labels);
        }
    }
    remove_closed_sources(files);
}

/* --y names a file for data that has no datasets. A schema's user has other rows, and so other labels. */
static void find_label_file(source *from, reading *rules, error *err)
{
    bool given = rules->options->has.y && !source_is_hdf5(from) && !from->inline_labels &&
                 file_exists(rules->options->y) && (!rules->known || rules->need == NEED_ALL_ROWS);
    char *path = given                 ? text_format(err, "%s", rules->options->y)
                 : is_bare_array(from) ? data_paths_label_twin(from->file.path, err)
                                       : NULL;
    if (path && !dataset_index_open_vector(path, rules, &rules->scratch, &from->labels, err))
        log_note(rules->logs, "%s: labels from %s", from->file.path, path);
    free(path);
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
            dataset_index_open_vector(given->items[i], &files->rules, &files->rules.scratch, &from->labels,
                                      err);
        else if (!request->lone_files && !from->labels.present)
            find_label_file(from, &files->rules, err);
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
    free(inputs);
    text_list_free(&paths);
    return err->status;
}
