/* Schemas, and their stored form in JSON. */
#include "data/schema.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include <string.h>

enum { SCHEMA_VERSION = 1 };

const char *const label_kind_names[] = {"automatic", "classes", "targets", "none", NULL};
const char *const column_role_names[] = {"number", "category", "label", "dropped", NULL};

schema_column *schema_add_column(schema *data_schema, const char *name, error *err)
{
    if (!reserve(&data_schema->columns, &data_schema->column_capacity, data_schema->column_count + 1,
                 sizeof *data_schema->columns, err))
        return NULL;
    schema_column *column = &data_schema->columns[data_schema->column_count++];
    *column = (schema_column){.name = text_format(err, "%s", name)};
    return column->name ? column : NULL;
}

void schema_number_features(schema *data_schema)
{
    data_schema->width = 0;
    for (size_t i = 0; i < data_schema->column_count; i++) {
        schema_column *column = &data_schema->columns[i];
        column->feature = data_schema->width;
        data_schema->width +=
            column->role == COLUMN_CATEGORY ? column->levels.count : column->role == COLUMN_NUMBER;
    }
}

easgd_status schema_feature_names(const schema *data_schema, text_list *out, error *err)
{
    for (size_t i = 0; !data_schema->column_count && i < data_schema->width && !failed(err); i++)
        text_list_take(out, text_format(err, "x%zu", i + 1), err);
    for (size_t i = 0; i < data_schema->column_count; i++) {
        const schema_column *column = &data_schema->columns[i];
        if (column->role == COLUMN_NUMBER)
            text_list_add(out, column->name, err);
        for (size_t k = 0; column->role == COLUMN_CATEGORY && k < column->levels.count; k++)
            text_list_take(out, text_format(err, "%s=%s", column->name, dictionary_text(&column->levels, k)),
                           err);
    }
    return err->status;
}

static json_t *words_to_json(const dictionary *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(list, json_string(dictionary_text(words, i)));
    return list;
}

static json_t *texts_to_json(const text_list *texts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, json_string(texts->items[i]));
    return list;
}

static json_t *column_to_json(const schema_column *column)
{
    json_t *out = json_pack("{ss ss}", "name", column->name, "role", column_role_names[column->role]);
    if (column->role == COLUMN_NUMBER)
        json_object_set_new(out, "fill", json_real(column->fill));
    if (column->role == COLUMN_CATEGORY)
        json_object_set_new(out, "levels", words_to_json(&column->levels));
    return out;
}

static json_t *table_to_json(const schema *data_schema)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < data_schema->column_count; i++)
        json_array_append_new(columns, column_to_json(&data_schema->columns[i]));
    return json_pack("{sb sb so so so}", "header", data_schema->named_columns, "decimal_comma",
                     data_schema->decimal_comma, "missing", texts_to_json(&data_schema->missing),
                     "not_missing", texts_to_json(&data_schema->not_missing), "columns", columns);
}

json_t *schema_to_json(const schema *data_schema, error *err)
{
    json_t *out = json_pack(
        "{si sI sb ss so* so*}", "schema_version", SCHEMA_VERSION, "width", (json_int_t)data_schema->width,
        "sparse", data_schema->sparse, "labels", label_kind_names[data_schema->labels], "label_name",
        json_string(data_schema->label_name), "feature_path", json_string(data_schema->feature_path));
    int faults = !out;
    if (data_schema->labels == LABELS_CLASSES) {
        faults |= json_object_set_new(out, "classes", words_to_json(&data_schema->classes));
        faults |= json_object_set_new(out, "numeric_classes", json_boolean(data_schema->numeric_classes));
    }
    if (data_schema->table_paths.count)
        faults |= json_object_set_new(out, "table_paths", texts_to_json(&data_schema->table_paths));
    if (data_schema->transposed)
        faults |= json_object_set_new(out, "transposed", json_true());
    if (data_schema->unpacked)
        faults |= json_object_set_new(out, "unpacked", json_true());
    if (data_schema->indexed)
        faults |= json_object_set_new(out, "index_base", json_integer(data_schema->index_base));
    if (data_schema->column_count)
        faults |= json_object_set_new(out, "table", table_to_json(data_schema));
    if (!faults)
        return out;
    json_decref(out);
    fail(err, EASGD_ERR_MEMORY, "out of memory while writing the schema");
    return NULL;
}

/* The place of a name in a list that ends in NULL, or -1. */
static int find_name(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (!strcmp(names[i], name))
            return i;
    return -1;
}

static bool words_from_json(json_t *list, dictionary *out, error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = json_string_value(json_array_get(list, i));
        if (!word || dictionary_add(out, word, strlen(word), 0, err) != (int64_t)i)
            return false;
    }
    return true;
}

static bool texts_from_json(json_t *list, text_list *out, error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (!text || text_list_add(out, text, err))
            return false;
    }
    return true;
}

static bool column_from_json(json_t *stored, schema *out, error *err)
{
    const char *name, *role;
    json_t *levels = NULL;
    double fill = 0;
    if (json_unpack(stored, "{ss ss s?F s?o}", "name", &name, "role", &role, "fill", &fill, "levels",
                    &levels) ||
        find_name(column_role_names, role) < 0)
        return false;
    schema_column *column = schema_add_column(out, name, err);
    if (!column)
        return false;
    column->role = (column_role)find_name(column_role_names, role);
    column->fill = fill;
    return words_from_json(levels, &column->levels, err) &&
           !spellings_index(&column->levels, &column->spellings, err);
}

static bool table_from_json(json_t *stored, schema *out, error *err)
{
    int header, decimal_comma;
    json_t *missing, *columns;
    if (json_unpack(stored, "{sb sb so so}", "header", &header, "decimal_comma", &decimal_comma, "missing",
                    &missing, "columns", &columns))
        return false;
    out->named_columns = header;
    out->decimal_comma = decimal_comma;
    if (!texts_from_json(missing, &out->missing, err) ||
        !texts_from_json(json_object_get(stored, "not_missing"), &out->not_missing, err))
        return false;
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (!column_from_json(json_array_get(columns, i), out, err))
            return false;
    size_t stated_width = out->width;
    schema_number_features(out);
    return out->width == stated_width;
}

static bool members_from_json(json_t *stored, schema *out, error *err)
{
    json_int_t width;
    int sparse, numeric = 0, base = -1;
    const char *labels, *label_name = NULL, *feature_path = NULL;
    json_t *classes = NULL, *table = NULL;
    if (json_unpack(stored, "{sI sb ss s?s s?s s?o s?b s?i s?o}", "width", &width, "sparse", &sparse,
                    "labels", &labels, "label_name", &label_name, "feature_path", &feature_path, "classes",
                    &classes, "numeric_classes", &numeric, "index_base", &base, "table", &table) ||
        width < 0 || width > MAX_FEATURES || base > 1 || find_name(label_kind_names, labels) < 0)
        return false;
    out->width = (size_t)width;
    out->sparse = sparse;
    out->labels = (label_kind)find_name(label_kind_names, labels);
    out->label_name = label_name ? text_format(err, "%s", label_name) : NULL;
    out->feature_path = feature_path ? text_format(err, "%s", feature_path) : NULL;
    out->numeric_classes = numeric;
    out->indexed = base >= 0;
    out->index_base = MAX(base, 0);
    out->transposed = json_is_true(json_object_get(stored, "transposed"));
    out->unpacked = json_is_true(json_object_get(stored, "unpacked"));
    return texts_from_json(json_object_get(stored, "table_paths"), &out->table_paths, err) &&
           words_from_json(classes, &out->classes, err) && (!table || table_from_json(table, out, err));
}

easgd_status schema_from_json(json_t *stored, schema *out, error *err)
{
    *out = (schema){0};
    json_int_t version = json_integer_value(json_object_get(stored, "schema_version"));
    if (version > SCHEMA_VERSION)
        fail(err, EASGD_ERR_INPUT,
             "the stored schema has format %lld, and this easgd reads up to %d; use a newer easgd",
             (long long)version, SCHEMA_VERSION);
    else if (!members_from_json(stored, out, err))
        fail(err, EASGD_ERR_INPUT, "the stored schema is damaged");
    if (failed(err))
        schema_free(out);
    return err->status;
}

easgd_status schema_copy(const schema *from, schema *out, error *err)
{
    json_t *stored = schema_to_json(from, err);
    if (stored)
        schema_from_json(stored, out, err);
    json_decref(stored);
    return err->status;
}

void schema_free(schema *data_schema)
{
    for (size_t i = 0; i < data_schema->column_count; i++) {
        free(data_schema->columns[i].name);
        dictionary_free(&data_schema->columns[i].levels);
        dictionary_free(&data_schema->columns[i].spellings);
    }
    free(data_schema->columns);
    free(data_schema->label_name);
    free(data_schema->feature_path);
    text_list_free(&data_schema->table_paths);
    dictionary_free(&data_schema->classes);
    text_list_free(&data_schema->missing);
    text_list_free(&data_schema->not_missing);
    *data_schema = (schema){0};
}
