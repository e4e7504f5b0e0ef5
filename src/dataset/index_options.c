/* Options that mean nothing to the files at hand must not seem to have been obeyed. */
#include "dataset/index.h"
#include "formats/table/columns.h"
#include <string.h>

static bool names_label_columns(const schema *data_schema, const text_list *targets)
{
    for (size_t k = 0; k < targets->count; k++) {
        size_t j = table_find_column(data_schema, targets->items[k]);
        if (j == NO_COLUMN || data_schema->columns[j].role != COLUMN_LABEL ||
            data_schema->columns[j].target != k)
            return false;
    }
    return targets->count == schema_count_columns(data_schema, COLUMN_LABEL);
}

/* Shards may be given the options that they were imported with. Where labels have a file, --target and
 * --missing are for that file. */
static void refuse_column_options(const dataset_index_request *request, const dataset_index *files,
                                  error *err)
{
    const reading *rules = &files->rules;
    const settings *options = rules->options;
    const text_list *targets = &options->target;
    for (size_t k = 0; rules->vector && !rules->of_weights && k < targets->count; k++)
        if (table_find_column(&rules->data_schema, targets->items[k]) == NO_COLUMN &&
            !reading_has_no_target(rules))
            fail(err, EASGD_ERR_INPUT, "the %s in %s, which has no column '%s' for --target",
                 request->labels == LABELS_TARGETS && options->y.count < 2 ? "right-hand side is"
                                                                           : "labels are",
                 files->sources->file.path, targets->items[k]);
    size_t labels = schema_count_columns(&rules->data_schema, COLUMN_LABEL);
    if (rules->known && files->sources->format == &table_format && !request->label_paths && labels &&
        targets->count && targets->count != labels && !rules->validating && !reading_has_no_target(rules))
        fail(err, EASGD_ERR_INPUT, "the model predicts %zu target%s, but --target names %zu", labels,
             labels == 1 ? "" : "s", targets->count);
    if (rules->known || rules->vector || source_is_table(files->sources))
        return;
    bool target_used = request->label_paths || names_label_columns(&rules->data_schema, targets);
    const char *option = options->ignore.count                                     ? "ignore"
                         : options->categorical.count                              ? "categorical"
                         : options->numeric.count                                  ? "numeric"
                         : options->date.count && !rules->data_schema.column_count ? "date"
                         : options->missing.count && !rules->data_schema.column_count && !request->label_paths
                             ? "missing"
                         : options->has.target && !target_used ? "target"
                                                               : NULL;
    if (option)
        fail(err, EASGD_ERR_INPUT, "--%s %s of a table, and the format of %s is %s; %s", option,
             strcmp(option, "missing") ? "picks a column" : "marks cells", files->sources->file.path,
             files->sources->format->name,
             rules->data_schema.column_count ? "import the table again with that option"
             : rules->exact                  ? "its right-hand side can be named with --y or --rhs"
                                             : "its labels can be named with --y or --labels");
}

static void refuse_array_options(const dataset_index *files, error *err)
{
    const settings *options = files->rules.options;
    const source *first = files->sources;
    bool named = false, arrays = false, y_is_file = false;
    for (const source *from = first; from < first + files->source_count; from++) {
        named |= source_names_arrays(from);
        arrays |= from->format == &npy_format || (source_names_arrays(from) && !from->sparse);
        y_is_file |=
            from->labels.present && options->y.count && !strcmp(from->labels.file.path, options->y.items[0]);
    }
    if (options->transpose && !arrays)
        fail(err, EASGD_ERR_INPUT, "--transpose is for dense HDF5 and NumPy arrays, which %s is not",
             first->file.path);
    if (!named && (options->x.count || (options->has.y && !y_is_file)))
        fail(err, EASGD_ERR_INPUT, "--%s names a dataset of an HDF5 file, and the format of %s is %s%s",
             options->x.count ? "x" : "y", first->file.path, first->format->name,
             source_is_table(first) ? "; pick its columns with --target and --ignore" : "");
}

static void check_list(const char *option, const text_list *names, error *err)
{
    for (size_t k = 0; k < names->count; k++)
        if (text_list_find(names, names->items[k]) < k)
            fail(err, EASGD_ERR_INPUT, "--%s names '%s' twice", option, names->items[k]);
}

easgd_status dataset_index_check_targets(const reading *rules, error *err)
{
    check_list("target", &rules->options->target, err);
    check_list("y", &rules->options->y, err);
    return err->status;
}

easgd_status dataset_index_check_options(const dataset_index_request *request, const dataset_index *files,
                                         error *err)
{
    const reading *rules = &files->rules;
    const settings *options = rules->options;
    refuse_column_options(request, files, err);
    if (rules->known || rules->vector)
        return err->status;
    refuse_array_options(files, err);
    if (options->has.label_kind && request->labels != LABELS_AUTOMATIC &&
        strcmp(options->label_kind, label_kind_names[request->labels]) != 0)
        fail(err, EASGD_ERR_INPUT, "--label-kind is %s, but the other options call for %s",
             options->label_kind, label_kind_names[request->labels]);
    return err->status;
}
