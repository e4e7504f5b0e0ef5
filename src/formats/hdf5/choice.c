/* Finding the features and the labels by the options, by the schema, or by name and shape. */
#include "formats/hdf5/choice.h"
#include "base/file.h"
#include "base/memory.h"
#include <string.h>
#include <sys/stat.h>

enum { MOST_OTHERS = 8 };

static const char *const feature_names[] = {"/x", "/X", NULL};
static const char *const label_names[] = {"/y", "/Y", NULL};
static const char *const weight_names[] = {"/weights", NULL};
static const char *const vector_names[] = {"/solution", "/b", "/y", "/x", NULL};

/* Between several datasets that fit, these names decide. */
static const char *const likely_features[] = {"/data", "/features", "/images", "/A", NULL};
static const char *const likely_labels[] = {"/label", "/labels", "/target", "/targets", "/b", NULL};

/* The list may be NULL. */
static bool is_listed(const char *name, const text_list *names)
{
    return names && text_list_find(names, name) < names->count;
}

/* Also if it cannot be opened, so that no other dataset is taken in its place. */
static bool is_present(hid_t file, const char *path)
{
    return H5Lexists(file, path, H5P_DEFAULT) > 0 || hdf5_member_in(file, path);
}

/* netCDF calls its axes x and y. */
static const char *first_present(hid_t file, const char *const *names, const text_list *taken, error *err)
{
    while (*names && (!is_present(file, *names) || is_listed(*names, taken) ||
                      hdf5_is_dimension_scale(file, *names, err)))
        names++;
    return *names;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

/* The problem, and what the file holds, as a new string. */
static char *advice(hdf5_opening *state, const char *problem, const char *name, error *err)
{
    hdf5_list(state->file, state->from->file.path, &state->contents, err);
    char *list = hdf5_contents_text(&state->contents, err);
    char *text = list ? text_format(err, "%s%s; it holds %s", problem, name, list) : NULL;
    free(list);
    return text;
}

static void refuse(hdf5_opening *state, const char *problem, const char *name, error *err)
{
    char *text = advice(state, problem, name, err);
    if (text)
        fail(err, EASGD_ERR_INPUT, "%s: %s", state->from->file.path, text);
    free(text);
}

static bool is_named_as_labels(const char *name)
{
    return is_among(strrchr(name, '/'), likely_labels) || is_among(strrchr(name, '/'), label_names);
}

/* The only dataset that fits so many rows and is named as labels are. One at the root goes before others. */
static const char *find_labels(const hdf5_contents *contents, int64_t rows, const text_list *taken)
{
    const char *found[2] = {NULL};
    size_t counts[2] = {0};
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        bool nested = strchr(item->name + 1, '/');
        if ((item->rows == rows || hdf5_could_be_labels(item, rows)) && !item->coordinates &&
            is_named_as_labels(item->name) && !is_listed(item->name, taken) && !counts[nested]++)
            found[nested] = item->name;
    }
    return counts[0] == 1 ? found[0] : !counts[0] && counts[1] == 1 ? found[1] : NULL;
}

static const char *find_only_vector(const hdf5_contents *contents, int64_t rows, const text_list *taken)
{
    const char *found = NULL;
    size_t count = 0;
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++)
        if (hdf5_could_be_labels(item, rows) && !is_listed(item->name, taken) && !count++)
            found = item->name;
    return count == 1 ? found : NULL;
}

static bool has_vector_beside(const hdf5_contents *contents, const hdf5_item *matrix)
{
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++)
        if (item != matrix && (hdf5_could_be_labels(item, matrix->rows) ||
                               (item->rows == matrix->rows && is_named_as_labels(item->name))))
            return true;
    return false;
}

/* The only dataset of records, in a file without a matrix. */
static const char *find_records(const hdf5_contents *contents)
{
    const char *found = NULL;
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        if (hdf5_could_be_features(item) || (item->records && found))
            return NULL;
        found = item->records ? item->name : found;
    }
    return found;
}

/* The only dataset that passes the loosest test that any one passes alone. */
static const char *find_features(const hdf5_contents *contents, bool vector, const text_list *taken)
{
    if (!vector && find_records(contents))
        return find_records(contents);
    enum { IS_NUMERIC, IS_MATRIX, HAS_LABELS, HAS_LIKELY_NAME, TESTS };
    const char *passing[TESTS] = {0};
    size_t counts[TESTS] = {0};
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        if (item->coordinates || is_listed(item->name, taken))
            continue;
        bool matrix =
            vector ? hdf5_could_be_labels(item, MAX(item->rows, item->width)) : hdf5_could_be_features(item);
        bool passes[TESTS] = {item->numeric, matrix,
                              matrix && !vector && counts[HAS_LABELS] < 2 &&
                                  has_vector_beside(contents, item),
                              matrix && is_among(item->name, vector ? likely_labels : likely_features)};
        for (size_t test = 0; test < TESTS; test++)
            if (passes[test] && !counts[test]++)
                passing[test] = item->name;
    }
    for (size_t test = 0; test < TESTS; test++)
        if (counts[test] == 1)
            return passing[test];
    return NULL;
}

static const hdf5_contents *contents_of(hdf5_opening *state, error *err)
{
    hdf5_list(state->file, state->from->file.path, &state->contents, err);
    return &state->contents;
}

/* The full name of what the user calls `word`, as a new string, or NULL. A member needs no dataset before it
 * if it is in one of the `features`, or if only one dataset has it. */
static char *resolve(hdf5_opening *state, const char *word, const text_list *features, error *err)
{
    if (is_present(state->file, word))
        return text_format(err, "%s%s", *word == '/' ? "" : "/", word);
    const hdf5_contents *contents = contents_of(state, err);
    char *found = NULL;
    size_t count = 0;
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        char *name = item->records ? text_format(err, "%s/%s", item->name, word) : NULL;
        if (!name || !hdf5_member_in(state->file, name)) {
            free(name);
            continue;
        }
        free(found);
        found = name;
        count++;
        if (is_listed(item->name, features))
            return found;
    }
    if (count == 1)
        return found;
    free(found);
    return NULL;
}

/* Adds the name, unless nothing is there. */
static bool add_resolved(hdf5_opening *state, const char *option, const char *word, const text_list *features,
                         text_list *out, error *err)
{
    char *name = resolve(state, word, features, err);
    bool found = name;
    if (name && is_listed(name, out))
        fail(err, EASGD_ERR_INPUT, "--%s names %s twice", option, name);
    else if (name)
        text_list_add(out, name, err);
    free(name);
    return found;
}

/* The datasets of the training files, or of the first file, if this one has any of them. */
static void follow_schema(hdf5_opening *state, text_list *out, error *err)
{
    const schema *data_schema = &state->rules->data_schema;
    const char *absent = NULL;
    for (size_t i = 0; i < data_schema->table_paths.count; i++)
        if (is_present(state->file, data_schema->table_paths.items[i]))
            text_list_add(out, data_schema->table_paths.items[i], err);
        else
            absent = data_schema->table_paths.items[i];
    if (absent && out->count)
        refuse(state, state->rules->known ? "the model needs " : "the first file has ", absent, err);
    if (!out->count && data_schema->feature_path && is_present(state->file, data_schema->feature_path))
        text_list_add(out, data_schema->feature_path, err);
}

static void find_features_unasked(hdf5_opening *state, text_list *out, error *err)
{
    const reading *rules = state->rules;
    text_list labels = {0};
    for (size_t i = 0; !rules->vector && i < rules->options->y.count; i++)
        add_resolved(state, "y", rules->options->y.items[i], NULL, &labels, err);
    if (reading_weight_option(rules) && !state->shard)
        text_list_take(&labels, resolve(state, rules->options->weights, NULL, err), err);
    const char *const *usual = rules->of_weights ? weight_names
                               : rules->vector   ? vector_names
                                                 : feature_names;
    const char *name = first_present(state->file, usual, &labels, err);
    if (!name && (!rules->of_weights || contents_of(state, err)->count == 1))
        name = find_features(contents_of(state, err), rules->vector, &labels);
    if (name)
        text_list_add(out, name, err);
    else
        refuse(state,
               rules->of_weights ? "there is no /weights"
               : rules->vector   ? "no one dataset is the vector"
                                 : "there is no /x or /X, so name the features with --x",
               "", err);
    text_list_free(&labels);
}

easgd_status hdf5_choose_features(hdf5_opening *state, text_list *out, error *err)
{
    const text_list *given = &state->rules->options->x;
    for (size_t i = 0; !state->rules->vector && i < given->count; i++)
        if (!add_resolved(state, "x", given->items[i], NULL, out, err))
            refuse(state, "nothing is at --x ", given->items[i], err);
    if (!out->count && !failed(err) && !state->shard)
        follow_schema(state, out, err);
    if (!out->count && !failed(err))
        find_features_unasked(state, out, err);
    return err->status;
}

/* If --target names anything else than datasets and members, it is left to the columns of the table. */
static void add_given_labels(hdf5_opening *state, const text_list *features, text_list *out, error *err)
{
    const settings *options = state->rules->options;
    const text_list *given = options->y.count ? &options->y : &options->target;
    for (size_t i = 0; i < given->count; i++)
        if (!add_resolved(state, options->y.count ? "y" : "target", given->items[i], features, out, err) &&
            options->y.count)
            refuse(state, "nothing is at --y ", given->items[i], err);
    if (out->count < given->count)
        text_list_free(out);
}

/* Adds the datasets that held the labels of training, if the file has them all. */
static bool follow_schema_labels(hdf5_opening *state, const text_list *features, text_list *out, error *err)
{
    schema *data_schema = &state->rules->data_schema;
    text_list stored = data_schema->label_paths.count ? data_schema->label_paths
                                                      : (text_list){.items = &data_schema->label_name,
                                                                    .count = data_schema->label_name != NULL};
    for (size_t i = 0; i < stored.count; i++)
        if (*stored.items[i] == '/' && is_present(state->file, stored.items[i]) &&
            !is_listed(stored.items[i], features))
            text_list_add(out, stored.items[i], err);
    if (out->count < stored.count)
        text_list_free(out);
    return out->count;
}

easgd_status hdf5_choose_labels(hdf5_opening *state, const text_list *features, bool by_target,
                                text_list *out, error *err)
{
    const settings *options = state->rules->options;
    if (options->y.count || (by_target && options->target.count)) {
        add_given_labels(state, features, out, err);
        return err->status;
    }
    if (!state->shard && follow_schema_labels(state, features, out, err))
        return err->status;
    const char *name = first_present(state->file, label_names, features, err);
    if (!name)
        name = find_labels(contents_of(state, err), state->from->rows, features);
    if (!name && options->legacy_reading)
        name = find_only_vector(contents_of(state, err), state->from->rows, features);
    /* One of several datasets of training is not all its labels. */
    if (name && (state->shard || !is_listed(name, &state->rules->data_schema.label_paths)))
        text_list_add(out, name, err);
    else if (!failed(err))
        state->from->label_advice = advice(state, "name them with --y", "", err);
    return err->status;
}

/* Whether the option is the one that the shard was imported with. */
static bool names_imported_weights(const hdf5_opening *state, const char *option)
{
    const char *stored = state->stored.weight_name;
    return stored && (!strcasecmp(stored, option) || !strcmp(file_name(stored), file_name(option)));
}

char *hdf5_choose_weights(hdf5_opening *state, const text_list *features, error *err)
{
    const reading *rules = state->rules;
    const char *option = reading_weight_option(rules),
               *word = state->shard ? option : reading_weight_name(rules);
    if (state->shard && reading_takes_weights(rules) && is_present(state->file, *weight_names) &&
        (!option || rules->borrowed_weights || names_imported_weights(state, option)))
        return text_format(err, "%s", *weight_names);
    return word ? resolve(state, word, features, err) : NULL;
}

void hdf5_tell_others(hdf5_opening *state, const char *features, error *err)
{
    const hdf5_contents *contents = contents_of(state, &(error){0}); /* damage elsewhere is no obstacle */
    hdf5_item others[MOST_OTHERS];
    size_t count = 0;
    const text_list *labels = &state->from->label_paths;
    const char *weights = state->from->weight_name;
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++)
        if ((item->numeric || item->text || item->records) && !item->coordinates &&
            item->rows == state->from->rows && strcmp(item->name, features) != 0 &&
            !is_listed(item->name, labels) && !(weights && !strcmp(item->name, weights)) &&
            count++ < MOST_OTHERS)
            others[count - 1] = *item;
    char *list = count ? hdf5_contents_text(&(hdf5_contents){others, MIN(count, MOST_OTHERS), 0}, err) : NULL;
    if (list)
        log_note(state->rules->logs,
                 "%s: the features are %s alone; %s%s would fit too: repeat --x for each%s",
                 state->from->file.path, features, list, count > MOST_OTHERS ? " and more" : "",
                 labels->count ? "" : ", and name labels with --y");
    free(list);
}

json_t *hdf5_describe_choices(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) || !S_ISREG(facts.st_mode))
        return NULL;
    hdf5_contents contents = {0};
    error err = {0};
    hdf5_enter();
    hdf5_register_lzf();
    hid_t file = hdf5_open_file(path, &err);
    bool undecided = file >= 0 && !first_present(file, feature_names, NULL, &err) &&
                     !hdf5_list(file, path, &contents, &err) && !find_features(&contents, false, NULL);
    H5Fclose(file);
    hdf5_leave();
    json_t *choices = json_array();
    for (const hdf5_item *item = contents.items; undecided && item < contents.items + contents.count; item++)
        if ((item->numeric || item->records) && !*item->filter)
            json_array_append_new(choices, json_pack("{ss sI sI sb}", "name", item->name, "rows",
                                                     (json_int_t)item->rows, "features",
                                                     (json_int_t)item->width, "sparse", item->sparse));
    hdf5_contents_free(&contents);
    if (json_array_size(choices))
        return json_pack("{ss so s[s]}", "format", hdf5_format.name, "datasets", choices, "notes",
                         "name one with --x to see its values");
    json_decref(choices);
    return NULL;
}
