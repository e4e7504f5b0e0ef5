/* HDF5 files as sources: finding the features and the labels among what a file holds. */
#include "base/memory.h"
#include "io/hdf5_contents.h"
#include <string.h>
#include <sys/stat.h>

typedef struct opening {
    hid_t file;
    source *from;
    const reading *rules;
    hdf5_contents contents; /* listed only when the usual names fail */
} opening;

static const char *const feature_names[] = {"x", "X", NULL};
static const char *const label_names[] = {"y", "Y", NULL};
static const char *const vector_names[] = {"solution", "b", "y", "x", NULL};

/* Between several datasets that fit, these names decide. */
static const char *const likely_features[] = {"/data", "/features", "/images", "/A", NULL};
static const char *const likely_labels[] = {"/label", "/labels", "/target", "/targets", "/b", NULL};

/* The signature is at the start, or after a user block of 512 bytes or a doubling of that. */
static bool hdf5_recognise(const char *head, size_t size)
{
    for (size_t at = 0; at + 8 <= size; at = at ? 2 * at : 512)
        if (!memcmp(head + at, "\x89HDF\r\n\x1a\n", 8))
            return true;
    return false;
}

/* Also if it cannot be opened, so that no other dataset is taken in its place. */
static bool is_present(hid_t file, const char *path) { return H5Lexists(file, path, H5P_DEFAULT) > 0; }

static const char *first_present(hid_t file, const char *preferred, const char *const *names)
{
    if (preferred && is_present(file, preferred))
        return preferred;
    while (*names && !is_present(file, *names))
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
static char *advice(opening *state, const char *problem, const char *name, error *err)
{
    hdf5_list(state->file, state->from->file.path, &state->contents, err);
    char *list = hdf5_contents_text(&state->contents, err);
    char *text = list ? text_format(err, "%s%s; it holds %s", problem, name, list) : NULL;
    free(list);
    return text;
}

static void refuse(opening *state, const char *problem, const char *name, error *err)
{
    char *text = advice(state, problem, name, err);
    if (text)
        fail(err, EASGD_ERR_INPUT, "%s: %s", state->from->file.path, text);
    free(text);
}

/* The only dataset that could label so many rows, or else the only one with a likely name. */
static const char *find_labels(const hdf5_contents *contents, int64_t rows, const char *features,
                               bool by_name_only)
{
    const char *fitting = NULL, *likely = NULL;
    size_t fitting_count = 0, likely_count = 0;
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        if (!strcmp(item->name, features))
            continue;
        if (hdf5_could_be_labels(item, rows) && !fitting_count++)
            fitting = item->name;
        if ((item->rows == rows || hdf5_could_be_labels(item, rows)) && is_among(item->name, likely_labels) &&
            !likely_count++)
            likely = item->name;
    }
    return likely_count == 1 ? likely : fitting_count == 1 && !by_name_only ? fitting : NULL;
}

/* The only dataset that passes the loosest test that any one passes alone. */
static const char *find_features(const hdf5_contents *contents, bool vector)
{
    enum { IS_NUMERIC, IS_MATRIX, HAS_LABELS, HAS_LIKELY_NAME, TESTS };
    const char *passing[TESTS] = {0};
    size_t counts[TESTS] = {0};
    for (const hdf5_item *item = contents->items; item < contents->items + contents->count; item++) {
        bool matrix =
            vector ? hdf5_could_be_labels(item, MAX(item->rows, item->width)) : hdf5_could_be_features(item);
        bool passes[TESTS] = {item->numeric, matrix,
                              matrix && !vector && counts[HAS_LABELS] < 2 &&
                                  find_labels(contents, item->rows, item->name, false),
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

static const char *choose_features(opening *state, error *err)
{
    const reading *rules = state->rules;
    if (rules->options->has.x && !rules->vector) {
        if (!is_present(state->file, rules->options->x.items[0]))
            refuse(state, "nothing is at --x ", rules->options->x.items[0], err);
        return rules->options->x.items[0];
    }
    const char *name =
        first_present(state->file, rules->layout.feature_path, rules->vector ? vector_names : feature_names);
    if (!name && !hdf5_list(state->file, state->from->file.path, &state->contents, err))
        name = find_features(&state->contents, rules->vector);
    if (!name)
        refuse(state,
               rules->vector ? "no one dataset is the vector"
                             : "there is no /x or /X, so name the features with --x",
               "", err);
    return name;
}

/* NULL if there are none. */
static const char *choose_labels(opening *state, const char *features, error *err)
{
    const reading *rules = state->rules;
    bool predicting = rules->known && rules->need == NEED_ALL_ROWS;
    if (rules->options->has.y) {
        if (!is_present(state->file, rules->options->y))
            refuse(state, "nothing is at --y ", rules->options->y, err);
        return rules->options->y;
    }
    const char *stored = rules->layout.label_name,
               *name = first_present(state->file, stored && *stored == '/' ? stored : NULL, label_names);
    if (name && !strcmp(name + (*name == '/'), features + 1))
        name = NULL;
    if (!name && !hdf5_list(state->file, state->from->file.path, &state->contents, err))
        name = find_labels(&state->contents, state->from->rows, features, predicting);
    if (!name && !failed(err))
        state->from->label_advice = advice(state, "there is no /y, so name them with --y", "", err);
    return name;
}

static void open_array(opening *state, const char *name, array *out, error *err)
{
    if (!hdf5_array_open(state->file, &state->from->file, name, state->rules->memory / 8, out, err) &&
        out->item.kind == ITEM_UTF8)
        hdf5_array_code_strings(out, err);
}

/* Gives codes the names in a dataset of strings or numbers. */
static void name_codes(opening *state, const char *categories, array *codes, error *err)
{
    array list = {0};
    open_array(state, categories, &list, err);
    for (int64_t i = 0; i < list.rows && !failed(err); i++) {
        double value;
        char digits[NUMBER_TEXT_SIZE];
        if (list.width != 1 || array_read(&list, i, 1, ELEMENT_F64, &value, err))
            break;
        const char *text =
            list.coded ? dictionary_text(&list.names, (size_t)value) : number_text(value, digits);
        dictionary_add(&codes->names, text, strlen(text), 0, err);
    }
    if ((int64_t)codes->names.count != list.rows)
        fail(err, EASGD_ERR_INPUT, "%s: %s is not a list of different names", state->from->file.path,
             categories);
    codes->coded = true;
    array_free(&list);
}

/* AnnData keeps a categorical column as a group of codes and categories; before 0.8, as codes with their
 * categories in a group beside them. */
static void open_labels(opening *state, const char *name, error *err)
{
    array *labels = &state->from->labels;
    const char *leaf = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    bool group = hdf5_object_type(state->file, name) == H5I_GROUP;
    char *codes = text_format(err, group ? "%s/codes" : "%s", name);
    char *categories = group ? text_format(err, "%s/categories", name)
                             : text_format(err, "%.*s__categories/%s", (int)(leaf - name), name, leaf);
    state->from->label_name = text_format(err, "%s%s", *name == '/' ? "" : "/", name);
    if (!failed(err))
        open_array(state, codes, labels, err);
    if (state->from->rows != 1)
        array_stand_upright(labels);
    if (!failed(err) && !labels->coded && hdf5_object_type(state->file, categories) == H5I_DATASET)
        name_codes(state, categories, labels, err);
    free(codes);
    free(categories);
}

/* An imported shard has its schema beside the rows. Labels that were text are numbers of its classes. */
static void read_stored_schema(opening *state, error *err)
{
    source *from = state->from;
    if (hdf5_object_type(state->file, "schema") != H5I_DATASET)
        return;
    hid_t dataset = H5Dopen2(state->file, "schema", H5P_DEFAULT);
    char *text = H5Aexists(state->file, "shard_version") > 0 ? hdf5_read_string(dataset, err) : NULL;
    H5Dclose(dataset);
    schema stored = {0};
    error cause = {0};
    if (text && schema_from_json(from->stored_schema = json_loads(text, 0, NULL), &stored, &cause))
        fail(err, cause.status, "%s: %s", from->file.path, cause.message);
    if (stored.classes.count && !stored.numeric_classes && from->labels.present && !from->labels.coded &&
        !strcmp(from->label_name, "/y")) {
        from->labels.coded = true;
        from->labels.names = stored.classes;
        stored.classes = (dictionary){0};
    }
    schema_free(&stored);
    free(text);
}

static void check_version(opening *state, error *err)
{
    int64_t version = hdf5_integer_attribute(state->file, "shard_version");
    if (version > SHARD_VERSION)
        fail(err, EASGD_ERR_INPUT,
             "%s is a shard of format %lld, and this easgd reads up to %d; use a newer easgd",
             state->from->file.path, (long long)version, SHARD_VERSION);
}

static void open_contents(opening *state, reading *rules, error *err)
{
    source *from = state->from;
    check_version(state, err);
    const char *chosen = failed(err) ? NULL : choose_features(state, err);
    char *features = failed(err) ? NULL : text_format(err, "%s%s", *chosen == '/' ? "" : "/", chosen);
    if (!features)
        return;
    if (hdf5_object_type(state->file, features) == H5I_GROUP) {
        hdf5_sparse_open(state->file, features, from, rules, err);
    } else {
        open_array(state, features, &from->values, err);
        if (!failed(err))
            dense_array_adopt(from, rules, err);
    }
    bool labelled = !failed(err) && rules->need != NEED_NO_LABELS && !rules->vector;
    const char *labels = labelled ? choose_labels(state, features, err) : NULL;
    if (labels && !failed(err))
        open_labels(state, labels, err);
    if (!failed(err) && !strcmp(features, "/x"))
        read_stored_schema(state, err);
    if (rules->known || rules->layout.feature_path)
        free(features);
    else
        rules->layout.feature_path = features;
}

static easgd_status hdf5_open(source *from, reading *rules, error *err)
{
    if (from->file.unpacked)
        return fail(err, EASGD_ERR_INPUT, "%s is HDF5 inside gzip or a pipe; unpack it into a file",
                    from->file.path);
    hdf5_enter();
    hdf5_register_lzf();
    opening state = {.file = hdf5_open_file(from->file.path, err), .from = from, .rules = rules};
    if (state.file >= 0) {
        open_contents(&state, rules, err);
        H5Fclose(state.file);
    }
    hdf5_contents_free(&state.contents);
    hdf5_leave();
    return err->status;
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
    bool undecided = file >= 0 && !first_present(file, NULL, feature_names) &&
                     !hdf5_list(file, path, &contents, &err) && !find_features(&contents, false);
    H5Fclose(file);
    hdf5_leave();
    json_t *choices = json_array();
    for (const hdf5_item *item = contents.items; undecided && item < contents.items + contents.count; item++)
        if (item->numeric && !*item->filter)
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

const format hdf5_format = {.name = "HDF5",
                            .recognise = hdf5_recognise,
                            .open = hdf5_open,
                            .survey = dense_array_survey,
                            .read = dense_array_read};
