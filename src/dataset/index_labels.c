/* Settling what the rows of a dataset index have beside their features: a class or targets, and a weight. */
#include "base/memory.h"
#include "data/class_codes.h"
#include "data/input_limits.h"
#include "dataset/index.h"
#include <string.h>

/* Only rows that are scored may have such labels. */
void dataset_index_tell_unseen(const dataset_index *files, const tally *seen, error *err)
{
    const reading *rules = &files->rules;
    const char *path = files->sources->file.path;
    char example[LABEL_TEXT_SIZE];
    long long unseen = label_map_count_unseen(&rules->classes, seen, example);
    bool predicting = rules->need == NEED_ALL_ROWS;
    if (!unseen || !(predicting || rules->validating))
        return;
    if (rules->data_schema.labels == LABELS_TARGETS)
        log_note(predicting ? rules->logs : NULL,
                 "%s: %lld rows have a label that is no number, such as '%s', and are not scored", path,
                 unseen, example);
    else if (rules->validating && unseen == files->rows)
        fail(err, EASGD_ERR_INPUT,
             "%s: the label '%s' was not seen in training, and nor was any other of its labels", path,
             example);
    else
        log_note(
            rules->logs,
            "%s: %lld rows have a label that was not seen in training, such as '%s'; they count as wrong, "
            "and add nothing to the loss",
            path, unseen, example);
}

static void check_label_rows(source *from, const reading *rules, error *err)
{
    array *labels = &from->labels;
    size_t targets = rules->known ? label_count(rules->data_schema.layout) : 1;
    if (labels->present && from->rows == 1 && targets > 1 && labels->rows == (int64_t)targets)
        array_lay_flat(labels);
    if (labels->present && labels->rows != from->rows)
        fail(err, EASGD_ERR_INPUT, "%s has %lld rows, but %s has %lld %s%s", from->file.path,
             (long long)from->rows,
             labels->name && !labels->owned_path        ? labels->name
             : from->label_paths.count && labels->parts ? from->label_paths.items[0]
                                                        : labels->file.path,
             (long long)labels->rows, rules->exact ? "values" : "labels",
             array_fits_transposed(&from->values, labels->rows) || labels->rows == (int64_t)from->width
                 ? "; it may need transposing, with --transpose"
                 : "");
}

/* Sets `labelled`, and refuses files that are without the labels that they need. */
static void find_labelled(dataset_index *files, const tally *seen, error *err)
{
    reading *rules = &files->rules;
    const source *bare = NULL;
    bool any_inline = seen->counts.numbers || seen->counts.texts;
    for (source *from = files->sources; from < files->sources + files->source_count; from++) {
        bool labelled = from->labels.present || (from->inline_labels && any_inline);
        files->labelled |= labelled;
        bare = bare || labelled ? bare : from;
        check_label_rows(from, rules, err);
    }
    if (bare && (rules->need == NEED_LABELS || (rules->need == NEED_ANY_LABELS && files->labelled)))
        fail(err, EASGD_ERR_INPUT, "%s has no %s: %s", bare->file.path,
             rules->exact ? "right-hand side" : "labels",
             rules->exact         ? "name its file with --rhs"
             : bare->label_advice ? bare->label_advice
                                  : "name their file with --labels");
    if (rules->known)
        files->labelled &= rules->data_schema.labels != LABELS_NONE;
    else if (!files->labelled)
        rules->data_schema.labels = LABELS_NONE;
}

/* The values that a row of the source has for its labels, one-hot or not; 0 if it has none. */
static size_t stored_labels(const source *from, const schema *data_schema, const scan_result *found)
{
    if (from->labels.present || !from->inline_labels)
        return from->labels.width;
    return MAX(source_is_table(from) ? schema_count_columns(data_schema, COLUMN_LABEL)
                                     : (size_t)found->counts.longest_label_list,
               1);
}

static const char *label_file(const source *from)
{
    return from->labels.present ? from->labels.file.path : from->file.path;
}

/* Whether its several values can only be targets, as those of one array may also be a one-hot class. */
static bool lists_targets(const source *from, const reading *rules)
{
    return !from->labels.present || from->labels.parts || rules->options->target.count > 1;
}

/* The number of labels in a row. Several values in a row settle the kind that is wanted. */
static size_t count_labels(const dataset_index *files, const scan_result *found, label_kind *wanted,
                           error *err)
{
    const reading *rules = &files->rules;
    const schema *data_schema = &rules->data_schema;
    const source *wide = NULL, *listing = NULL;
    for (const source *from = files->sources; from < files->sources + files->source_count; from++)
        if (stored_labels(from, data_schema, found) > 1) {
            wide = wide ? wide : from;
            listing = listing || !lists_targets(from, rules) ? listing : from;
        }
    size_t count = wide ? stored_labels(wide, data_schema, found) : 1;
    if (listing && *wanted == LABELS_CLASSES)
        fail(err, EASGD_ERR_INPUT,
             "%s has %zu labels in a row, but a model of classes takes one; several labels are numbers to "
             "predict",
             label_file(listing), stored_labels(listing, data_schema, found));
    if (wide && *wanted == LABELS_AUTOMATIC)
        *wanted = listing || found->counts.not_one_hot ? LABELS_TARGETS : LABELS_CLASSES;
    if (rules->known)
        return label_count(data_schema->layout);
    if (wide && *wanted == LABELS_TARGETS && count > MAX_TARGETS)
        fail(err, EASGD_ERR_INPUT, "%s has %zu targets in a row; the limit is %d", label_file(wide), count,
             MAX_TARGETS);
    return *wanted == LABELS_TARGETS ? count : 1;
}

static void check_target_counts(const dataset_index *files, const scan_result *found, size_t count,
                                error *err)
{
    for (const source *from = files->sources; from < files->sources + files->source_count; from++) {
        size_t own = stored_labels(from, &files->rules.data_schema, found);
        if (own && own != count)
            fail(err, EASGD_ERR_INPUT, "%s has %zu target%s in a row, but %s %zu", label_file(from), own,
                 own == 1 ? "" : "s", files->rules.known ? "the model predicts" : "another file has", count);
    }
}

static void name_targets(const source *from, const schema *data_schema, size_t count, text_list *out,
                         error *err)
{
    if (from->labels.present)
        array_column_names(&from->labels, out, err);
    else if (source_is_table(from))
        schema_label_column_names(data_schema, out, err);
    else
        array_column_names(&(array){.width = count}, out, err);
}

/* Arrays are matched by position, so their names may differ from the schema's, but not in order alone. */
static void check_target_order(const source *from, const schema *data_schema, const dictionary *places,
                               error *err)
{
    text_list own = {0};
    name_targets(from, data_schema, places->count, &own, err);
    for (size_t k = 0; k < own.count; k++) {
        int64_t place = dictionary_find(places, own.items[k], strlen(own.items[k]));
        if (place >= 0 && (size_t)place != k)
            fail(err, EASGD_ERR_INPUT,
                 "%s has '%s' as target %zu, but it must be target %lld; give the targets "
                 "in one order everywhere",
                 label_file(from), own.items[k], k + 1, (long long)place + 1);
    }
    text_list_free(&own);
}

static void settle_target_names(dataset_index *files, size_t count, error *err)
{
    schema *data_schema = &files->rules.data_schema;
    text_list *names = &data_schema->target_names;
    dictionary places = {0};
    for (const source *from = files->sources; from < files->sources + files->source_count && !failed(err);
         from++) {
        if (!from->labels.present && !from->inline_labels)
            continue;
        if (!names->count)
            name_targets(from, data_schema, count, names, err);
        for (size_t k = places.count; k < names->count && !failed(err); k++)
            if (!is_utf8(names->items[k], strlen(names->items[k])))
                fail(err, EASGD_ERR_INPUT, "%s: the name of target %zu is not UTF-8", label_file(from),
                     k + 1);
            else if (dictionary_add(&places, names->items[k], strlen(names->items[k]), 0, err) != (int64_t)k)
                fail(err, EASGD_ERR_INPUT, "%s has two targets named '%s'", label_file(from),
                     names->items[k]);
        if (!failed(err))
            check_target_order(from, data_schema, &places, err);
    }
    dictionary_free(&places);
}

static void decide_labels(dataset_index *files, const tally *seen, label_kind wanted, error *err)
{
    reading *rules = &files->rules;
    const source *first = files->sources;
    if (first->label_name && !rules->data_schema.label_name)
        rules->data_schema.label_name = text_format(err, "%s", first->label_name);
    char origin[ERROR_MESSAGE_SIZE];
    snprintf(origin, sizeof origin, "%s: the label%s%.100s", first->file.path, first->label_name ? " " : "",
             first->label_name ? first->label_name : "");
    if (rules->options->legacy_reading && wanted == LABELS_AUTOMATIC && could_be_codes(seen))
        wanted = LABELS_CLASSES;
    if (rules->identifiers && wanted == LABELS_AUTOMATIC && !seen->counts.texts && seen->values.count > 2)
        wanted = LABELS_TARGETS; /* stars are ratings */
    labels_decide(seen, wanted, origin, rules->logs, &rules->data_schema, err);
}

/* The schema tells of these files' weights, even if it is otherwise known. Rows without labels have none. */
static void settle_weights(dataset_index *files, const scan_result *found, error *err)
{
    schema *data_schema = &files->rules.data_schema;
    const source *with = NULL, *without = NULL;
    for (const source *from = files->sources + files->source_count;
         files->labelled && from-- > files->sources;) {
        *(from->weight_name ? &with : &without) = from;
        if (from->weights.present && !from->inline_weights)
            weight_array_check(&from->weights, from->rows, from->file.path, err);
    }
    if (with && without)
        fail(err, EASGD_ERR_INPUT,
             "%s has weights, but %s has none; give all the files weights, or --weights none",
             with->file.path, without->file.path);
    else if (with && !found->counts.any_weight)
        fail(err, EASGD_ERR_INPUT, "%s: the weights in '%s' are all zero, so no row would count",
             with->file.path, with->weight_name);
    free(data_schema->weight_name);
    data_schema->weight_name = with ? text_format(err, "%s", with->weight_name) : NULL;
    data_schema->layout.weighted = with;
}

easgd_status dataset_index_settle_labels(dataset_index *files, const scan_result *found, label_kind wanted,
                                         error *err)
{
    reading *rules = &files->rules;
    schema *data_schema = &rules->data_schema;
    find_labelled(files, &found->labels, err);
    wanted = rules->known ? data_schema->labels : wanted;
    size_t count = files->labelled ? count_labels(files, found, &wanted, err) : 1;
    if (!rules->known) {
        data_schema->layout.targets = count > 1 ? count : 0;
        text_list_free(&data_schema->target_names);
    }
    if (files->labelled && wanted == LABELS_TARGETS)
        check_target_counts(files, found, count, err);
    if (count > 1 && !failed(err))
        settle_target_names(files, count, err);
    if (files->labelled && !rules->known && !failed(err))
        decide_labels(files, &found->labels, wanted, err);
    settle_weights(files, found, err);
    return err->status;
}

static void tell_labels(const schema *data_schema, const logger *logs)
{
    const text_list *names = &data_schema->target_names;
    char classes[200] = "";
    size_t shown = 0;
    for (size_t used = 0; shown < data_schema->classes.count && used < 80; shown++)
        used += (size_t)snprintf(classes + used, sizeof classes - used, "%s%.60s", shown ? ", " : "",
                                 dictionary_text(&data_schema->classes, shown));
    const char *quote = data_schema->label_name ? "'" : "",
               *name = data_schema->label_name ? data_schema->label_name : "";
    if (data_schema->labels == LABELS_CLASSES)
        log_note(logs, "label%s%s%s%s: %zu classes (%s%s)", *quote ? " " : "", quote, name, quote,
                 data_schema->classes.count, classes, shown < data_schema->classes.count ? ", ..." : "");
    else if (names->count)
        log_note(logs, "labels: %zu numbers to predict ('%.60s'%s '%.60s')", names->count, names->items[0],
                 names->count > 2 ? " to" : " and", names->items[names->count - 1]);
    else if (data_schema->labels == LABELS_TARGETS)
        log_note(logs, "label%s%s%s%s: a number to predict", *quote ? " " : "", quote, name, quote);
    else
        log_note(logs, "no labels");
}

void dataset_index_tell_labels(const schema *data_schema, bool known, const logger *logs)
{
    if (!known)
        tell_labels(data_schema, logs);
    if (data_schema->weight_name)
        log_note(logs, "each row counts by its weight in '%s'", data_schema->weight_name);
}
