/* HDF5 files as sources: opening the chosen datasets as an array, a sparse matrix or a table. */
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/hdf5/array.h"
#include "formats/hdf5/choice.h"
#include "formats/hdf5/packed.h"
#include "formats/hdf5/storage.h"
#include "formats/hdf5/table.h"
#include <string.h>
#include <xxhash.h>

/* The signature is at the start, or after a user block of 512 bytes or a doubling of that. */
static bool hdf5_recognise(const char *head, size_t size)
{
    for (size_t at = 0; at + 8 <= size; at = at ? 2 * at : 512)
        if (!memcmp(head + at, "\x89HDF\r\n\x1a\n", 8))
            return true;
    return false;
}

/* Version 0.1.0 read packed numbers as they were stored, and its models expect that. */
static bool reads_as_stored(const reading *rules)
{
    return rules->options->legacy_reading ||
           (rules->known && rules->data_schema.feature_path && !rules->data_schema.unpacked);
}

static void open_array(hdf5_opening *state, const char *name, bool transposed, array *out, error *err)
{
    const reading *rules = state->rules;
    if (hdf5_is_packed(state->file, name))
        fail(err, EASGD_ERR_INPUT,
             "%s: %s is packed, and can be read only as all of a shard's features; to choose other columns, "
             "import the table again",
             state->from->file.path, name);
    if (failed(err) ||
        hdf5_array_open(state->file, &state->from->file, name, rules->memory / 8, transposed, out, err))
        return;
    if (out->item.kind == ITEM_UTF8)
        hdf5_array_code_strings(out, err);
    if ((out->packing.scaled || out->packing.masked) && reads_as_stored(rules)) {
        log_note(rules->logs,
                 "%s: the packing and fill values of %s are ignored, as they were by the easgd that read the "
                 "training data; train again to apply them",
                 out->file.path, name);
        out->packing = (packing){0};
    }
}

/* Gives codes the names in a dataset of strings or numbers. */
static void name_codes(hdf5_opening *state, const char *categories, array *codes, error *err)
{
    array list = {0};
    open_array(state, categories, false, &list, err);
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
static void open_named(hdf5_opening *state, const char *name, bool transposed, array *out, error *err)
{
    const char *leaf = strrchr(name, '/') + 1;
    bool group = hdf5_object_type(state->file, name) == H5I_GROUP;
    char *codes = text_format(err, group ? "%s/codes" : "%s", name);
    char *categories = group ? text_format(err, "%s/categories", name)
                             : text_format(err, "%.*s__categories/%s", (int)(leaf - name), name, leaf);
    if (!failed(err))
        open_array(state, codes, transposed, out, err);
    if (!failed(err) && !out->coded && hdf5_object_type(state->file, categories) == H5I_DATASET)
        name_codes(state, categories, out, err);
    free(codes);
    free(categories);
}

static bool is_transposed(const hdf5_opening *state)
{
    return !state->shard && reading_is_transposed(state->rules);
}

/* Opens a dataset that has something for each row of the features, whichever way it runs. */
static void open_beside(hdf5_opening *state, const char *name, array *out, error *err)
{
    open_named(state, name, false, out, err);
    if (!failed(err) && is_transposed(state) && array_fits_transposed(out, state->from->rows)) {
        array_free(out);
        open_named(state, name, true, out, err);
    }
    if (state->from->rows != 1)
        array_stand_upright(out);
}

static void open_labels(hdf5_opening *state, error *err)
{
    source *from = state->from;
    const text_list *paths = &from->label_paths;
    array *labels = &from->labels, *parts = allocate(paths->count, sizeof *parts, err);
    if (!parts)
        return;
    for (size_t i = 0; i < paths->count && !failed(err); i++)
        open_beside(state, paths->items[i], &parts[i], err);
    if (array_join(parts, paths->count, labels, err) || paths->count > 1)
        return;
    from->label_name = text_format(err, "%s", paths->items[0]);
    if (!labels->coded && !state->rules->exact && !state->rules->options->legacy_reading &&
        !labels_are_numbers(&state->rules->data_schema))
        hdf5_array_code_enumeration(labels, err);
}

static void open_weights(hdf5_opening *state, const text_list *features, error *err)
{
    source *from = state->from;
    const char *name = from->weight_name = hdf5_choose_weights(state, features, err);
    if (!name)
        return;
    if (text_list_find(&from->label_paths, name) < from->label_paths.count)
        fail(err, EASGD_ERR_INPUT, "%s: %s cannot be both a label and the weights", from->file.path, name);
    else if (features->count == 1 && !strcmp(features->items[0], name))
        fail(err, EASGD_ERR_INPUT, "%s: %s cannot be both the features and the weights", from->file.path,
             name);
    else
        open_beside(state, name, &from->weights, err);
    if (!failed(err))
        weight_array_check(&from->weights, from->rows, from->file.path, err);
}

/* An imported shard has its schema beside the rows. */
static void read_stored_schema(hdf5_opening *state, error *err)
{
    source *from = state->from;
    if (hdf5_object_type(state->file, "schema") != H5I_DATASET)
        return;
    hid_t dataset = H5Dopen2(state->file, "schema", H5P_DEFAULT);
    char *text = hdf5_read_string(dataset, err);
    H5Dclose(dataset);
    if (!text)
        return;
    reading *rules = state->rules;
    uint64_t hash = XXH3_64bits(text, strlen(text));
    bool repeated = rules->shard_schema && hash == rules->shard_schema_hash;
    if (!repeated) {
        json_decref(rules->shard_schema);
        rules->shard_schema = json_loads(text, 0, NULL);
        rules->shard_schema_hash = hash;
    }
    free(text);
    from->stored_schema = json_incref(rules->shard_schema);
    /* The columns may have millions of levels, and are read once for all shards. */
    json_t *rest = json_copy(from->stored_schema);
    json_object_del(rest, "table");
    json_object_del(rest, "coded");
    error cause = {0};
    if (schema_from_json(rest, &state->stored, &cause))
        fail(err, cause.status, "%s: %s", from->file.path, cause.message);
    json_decref(rest);
}

/* Gives the source what its datasets do not show. Labels that were text are numbers of the schema's classes.
 */
static void apply_stored_schema(schema *stored, source *from)
{
    array *labels = &from->labels;
    bool imported_labels = labels->present && from->label_name && !strcmp(from->label_name, "/y");
    if (imported_labels && stored->classes.count && !stored->numeric_classes && !labels->coded) {
        labels->coded = true;
        labels->names = stored->classes;
        stored->classes = (dictionary){0};
    }
    if (imported_labels) {
        labels->headings = stored->target_names;
        stored->target_names = (text_list){0};
    }
    if (stored->weight_name && from->weight_name && !strcmp(from->weight_name, "/weights")) {
        free(from->weight_name);
        from->weight_name = stored->weight_name;
        stored->weight_name = NULL;
    }
    if (stored->axes.rank && stored->width == from->width) {
        from->axis_count = stored->axes.rank;
        memcpy(from->axes, stored->axes.sizes, sizeof stored->axes.sizes);
    }
}

static void check_version(hdf5_opening *state, error *err)
{
    int64_t version = hdf5_integer_attribute(state->file, "shard_version");
    if (version > SHARD_VERSION)
        fail(err, EASGD_ERR_INPUT,
             "%s is a shard of format %lld, and this easgd reads up to %d; use a newer easgd",
             state->from->file.path, (long long)version, SHARD_VERSION);
}

/* Opens each name, or each member of a dataset of records. Returns whether there was such a dataset. */
static bool open_columns(hdf5_opening *state, const text_list *features, hdf5_columns *out, error *err)
{
    bool records = false;
    for (size_t i = 0; i < features->count; i++) {
        size_t before = out->names.count;
        hdf5_list_members(state->file, features->items[i], &out->names, err);
        records |= out->names.count > before;
        if (out->names.count == before)
            text_list_add(&out->names, features->items[i], err);
    }
    out->arrays = allocate(out->names.count, sizeof *out->arrays, err);
    for (size_t i = 0; i < out->names.count && !failed(err); i++) {
        array *column = &out->arrays[out->count++];
        open_named(state, out->names.items[i], is_transposed(state), column, err);
        if (!failed(err) && !column->coded &&
            (out->names.count > 1 || (state->rules->vector && !state->rules->exact)))
            hdf5_array_code_enumeration(column, err);
        if (!failed(err) && column->rows != out->arrays->rows)
            fail(err, EASGD_ERR_INPUT, "%s: %s has %lld rows, but %s has %lld", state->from->file.path,
                 out->names.items[0], (long long)out->arrays->rows, out->names.items[i],
                 (long long)column->rows);
    }
    if (!failed(err))
        state->from->rows = out->arrays->rows;
    return records;
}

/* One array is a table too if it may have missing cells; the first file decides that for all. */
static bool is_table(const hdf5_opening *state, const hdf5_columns *columns)
{
    const reading *rules = state->rules;
    const schema *data_schema = &rules->data_schema;
    if (hdf5_has_columns(columns))
        return true;
    if (state->shard || rules->vector || columns->arrays->coded)
        return false;
    if (rules->known || data_schema->feature_path)
        return data_schema->table_paths.count && !data_schema->named_columns;
    bool gaps = columns->arrays->packing.masked || state->from->labels.packing.masked ||
                rules->options->missing.count;
    return gaps && columns->arrays->width < MAX_COLUMNS;
}

static void open_dense(hdf5_opening *state, hdf5_columns *columns, error *err)
{
    state->from->values = *columns->arrays;
    columns->count = 0;
    dense_array_adopt(state->from, state->rules, err);
}

/* What later files, and those of prediction, are to be read by. */
static void remember_choice(hdf5_opening *state, const text_list *features, error *err)
{
    reading *rules = state->rules;
    schema *data_schema = &rules->data_schema;
    if (rules->known || data_schema->feature_path)
        return;
    data_schema->feature_path = text_format(err, "%s", features->items[0]);
    data_schema->unpacked = !rules->options->legacy_reading;
    for (size_t i = 0; source_is_table(state->from) && i < features->count; i++)
        text_list_add(&data_schema->table_paths, features->items[i], err);
    const text_list *labels = &state->from->label_paths;
    for (size_t i = 0; labels->count > 1 && i < labels->count; i++)
        text_list_add(&data_schema->label_paths, labels->items[i], err);
    if (!state->shard && !rules->vector && !rules->options->x.count)
        hdf5_tell_others(state, features->items[0], err);
}

static void open_features(hdf5_opening *state, const text_list *features, error *err)
{
    source *from = state->from;
    reading *rules = state->rules;
    hdf5_columns columns = {0};
    bool sparse = features->count == 1 && hdf5_object_type(state->file, features->items[0]) == H5I_GROUP;
    bool packed = features->count == 1 && !rules->vector && !strcmp(features->items[0], "/x") &&
                  hdf5_is_packed(state->file, "/x");
    if (sparse)
        hdf5_sparse_open(state->file, features->items[0], from, rules, err);
    else if (packed)
        hdf5_packed_open(state->file, features->items[0], from, rules, err);
    else
        columns.records = open_columns(state, features, &columns, err);
    if (!failed(err) && rules->need != NEED_NO_LABELS && !rules->vector)
        hdf5_choose_labels(state, features, !sparse && !packed && hdf5_has_columns(&columns),
                           &from->label_paths, err);
    if (from->label_paths.count && !failed(err))
        open_labels(state, err);
    if (!failed(err))
        open_weights(state, features, err);
    if (!sparse && !packed && !failed(err) &&
        !hdf5_check_written(columns.arrays, columns.count, &from->labels, rules->logs, err)) {
        if (is_table(state, &columns))
            hdf5_table_open(&columns, from, rules, err);
        else
            open_dense(state, &columns, err);
    }
    if (!failed(err))
        remember_choice(state, features, err);
    hdf5_columns_free(&columns);
}

static void open_contents(hdf5_opening *state, error *err)
{
    text_list features = {0};
    state->shard = H5Aexists(state->file, "shard_version") > 0;
    check_version(state, err);
    if (!failed(err) && !hdf5_choose_features(state, &features, err) && state->shard &&
        !strcmp(features.items[0], "/x"))
        read_stored_schema(state, err);
    if (!failed(err))
        open_features(state, &features, err);
    if (!failed(err))
        apply_stored_schema(&state->stored, state->from);
    schema_free(&state->stored);
    text_list_free(&features);
}

static easgd_status hdf5_open(source *from, reading *rules, error *err)
{
    if (from->file.unpacked)
        return fail(err, EASGD_ERR_INPUT, "%s is HDF5 inside gzip or a pipe; unpack it into a file",
                    from->file.path);
    hdf5_enter();
    hdf5_register_lzf();
    hdf5_opening state = {.file = hdf5_open_file(from->file.path, err), .from = from, .rules = rules};
    if (state.file >= 0) {
        open_contents(&state, err);
        H5Fclose(state.file);
    }
    hdf5_contents_free(&state.contents);
    hdf5_leave();
    return err->status;
}

const format hdf5_format = {.name = "HDF5",
                            .recognise = hdf5_recognise,
                            .open = hdf5_open,
                            .scan = dense_array_scan,
                            .read = dense_array_read};
