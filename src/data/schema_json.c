/* The stored form of a schema. */
#include "base/json_text.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "data/schema.h"
#include <math.h>
#include <string.h>

/* The earliest is written that will do, so that a reader of that version refuses only what it would misread.
 */
enum { SINGLE_LABEL_VERSION = 1, SEVERAL_LABELS_VERSION = 2, SCHEMA_VERSION = CODED_SCHEMA_VERSION };

/* More levels are one string, with the unit separator of ASCII after each. That spares a JSON value for each.
 */
enum { MOST_LISTED_LEVELS = 100000, LEVEL_END = 0x1f };

static json_t *words_to_json(const dictionary *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(list, json_string(dictionary_text(words, i)));
    return list;
}

json_t *row_axes_to_json(const row_axes *axes)
{
    json_t *list = json_array();
    for (size_t k = 0; k < axes->rank; k++)
        json_array_append_new(list, json_integer((json_int_t)axes->sizes[k]));
    return list;
}

static bool joins_levels(const dictionary *levels)
{
    return levels->count > MOST_LISTED_LEVELS && !memchr(levels->bytes, LEVEL_END, levels->bytes_used);
}

static json_t *joined_to_json(const dictionary *words)
{
    char *text = malloc(words->bytes_used), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; i < words->count; i++) {
        end = mempcpy(end, dictionary_text(words, i), words->words[i].length);
        *end++ = LEVEL_END;
    }
    json_t *out = json_stringn(text, (size_t)(end - text));
    free(text);
    return out;
}

/* NULL when memory is short. */
static json_t *column_to_json(const schema_column *column)
{
    json_t *out = json_pack("{ss ss}", "name", column->name, "role", column_role_names[column->role]);
    if (column->role == COLUMN_NUMBER)
        json_object_set_new(out, "fill", json_real(column->fill));
    if (column->role == COLUMN_DATE)
        json_object_update_new(out, date_coding_to_json(&column->date));
    if (column->marks_missing)
        json_object_set_new(out, "marks_missing", json_true());
    if (column->pooled)
        json_object_set_new(out, "pooled", json_true());
    if (column->target)
        json_object_set_new(out, "target", json_integer((json_int_t)column->target));
    if (column->role != COLUMN_CATEGORY ||
        !(joins_levels(&column->levels)
              ? json_object_set_new(out, "joined_levels", joined_to_json(&column->levels))
              : json_object_set_new(out, "levels", words_to_json(&column->levels))))
        return out;
    json_decref(out);
    return NULL;
}

static json_t *table_to_json(const schema *data_schema)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < data_schema->column_count; i++)
        if (json_array_append_new(columns, column_to_json(&data_schema->columns[i]))) {
            json_decref(columns);
            return NULL;
        }
    return json_pack("{sb sb so so so}", "header", data_schema->named_columns, "decimal_comma",
                     data_schema->decimal_comma, "missing", text_list_to_json(&data_schema->missing),
                     "not_missing", text_list_to_json(&data_schema->not_missing), "columns", columns);
}

static json_t *centres_to_json(const schema *data_schema)
{
    json_t *list = json_array();
    for (size_t i = 0; i < data_schema->centre_count; i++)
        json_array_append_new(list, json_pack("[If]", (json_int_t)data_schema->centres[i].feature,
                                              data_schema->centres[i].centre));
    return list;
}

int schema_version(const schema *data_schema)
{
    if (data_schema->coded || data_schema->centre_count)
        return CODED_SCHEMA_VERSION;
    for (size_t i = 0; i < data_schema->column_count; i++) {
        const schema_column *column = &data_schema->columns[i];
        if (column->role == COLUMN_DATE || column->marks_missing || column->pooled ||
            joins_levels(&column->levels))
            return CODED_SCHEMA_VERSION;
    }
    bool single = label_width(data_schema->layout) == 1 &&
                  schema_count_columns(data_schema, COLUMN_LABEL) <= 1 &&
                  !schema_count_columns(data_schema, COLUMN_WEIGHT);
    return single ? SINGLE_LABEL_VERSION : SEVERAL_LABELS_VERSION;
}

/* Nonzero on failure. */
static int put_layout(const schema *data_schema, json_t *out)
{
    int faults = 0;
    if (label_count(data_schema->layout) > 1)
        faults |= json_object_set_new(out, "target_names", text_list_to_json(&data_schema->target_names));
    if (data_schema->label_paths.count)
        faults |= json_object_set_new(out, "label_paths", text_list_to_json(&data_schema->label_paths));
    if (data_schema->layout.weighted)
        faults |= json_object_set_new(out, "weighted", json_true());
    const char *name = data_schema->weight_name;
    if (name && is_utf8(name, strlen(name)))
        faults |= json_object_set_new(out, "weight_name", json_string(name));
    return faults;
}

json_t *schema_to_json(const schema *data_schema, error *err)
{
    json_t *out =
        json_pack("{si sI sb ss so* so*}", "schema_version", schema_version(data_schema), "width",
                  (json_int_t)data_schema->width, "sparse", data_schema->sparse, "labels",
                  label_kind_names[data_schema->labels], "label_name", json_string(data_schema->label_name),
                  "feature_path", json_string(data_schema->feature_path));
    int faults = !out || put_layout(data_schema, out);
    if (data_schema->coded)
        faults |= json_object_set_new(out, "coded", json_true());
    if (data_schema->centre_count)
        faults |= json_object_set_new(out, "centres", centres_to_json(data_schema));
    if (data_schema->axes.rank)
        faults |= json_object_set_new(out, "axes", row_axes_to_json(&data_schema->axes));
    if (data_schema->labels == LABELS_CLASSES) {
        faults |= json_object_set_new(out, "classes", words_to_json(&data_schema->classes));
        faults |= json_object_set_new(out, "numeric_classes", json_boolean(data_schema->numeric_classes));
    }
    if (data_schema->table_paths.count)
        faults |= json_object_set_new(out, "table_paths", text_list_to_json(&data_schema->table_paths));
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

static bool joined_from_json(json_t *joined, dictionary *out, error *err)
{
    const char *word = json_string_value(joined);
    for (const char *end; word && (end = strchr(word, LEVEL_END)); word = end + 1) {
        int64_t next = (int64_t)out->count;
        if (dictionary_add(out, word, (size_t)(end - word), 0, err) != next)
            return false;
    }
    return !word || !*word;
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
    double fill = NAN; /* a solve fills nothing, and stores none */
    json_int_t target = 0;
    if (json_unpack(stored, "{ss ss s?F s?o s?I}", "name", &name, "role", &role, "fill", &fill, "levels",
                    &levels, "target", &target) ||
        find_name(column_role_names, role) < 0)
        return false;
    schema_column *column = schema_add_column(out, name, err);
    if (!column)
        return false;
    column->role = (column_role)find_name(column_role_names, role);
    column->fill = fill;
    column->target = (size_t)target;
    column->marks_missing =
        column->role < COLUMN_CATEGORY && json_is_true(json_object_get(stored, "marks_missing"));
    if (column->role != COLUMN_CATEGORY)
        return column->role != COLUMN_DATE || date_coding_from_json(stored, &column->date);
    column->pooled = json_is_true(json_object_get(stored, "pooled"));
    return words_from_json(levels, &column->levels, err) &&
           joined_from_json(json_object_get(stored, "joined_levels"), &column->levels, err) &&
           column->levels.count <= MAX_LEVELS + 1 && !schema_column_seal(column, err);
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
    size_t stated_width = out->width, labels = schema_count_columns(out, COLUMN_LABEL);
    for (size_t i = 0; i < out->column_count; i++)
        if (out->columns[i].target >= (out->columns[i].role == COLUMN_LABEL ? labels : 1))
            return false;
    schema_number_features(out);
    return out->width == stated_width;
}

static bool axes_from_json(json_t *list, schema *out)
{
    double width = 1;
    if (json_array_size(list) > COUNT_OF(out->axes.sizes))
        return false;
    for (; out->axes.rank < json_array_size(list); out->axes.rank++) {
        out->axes.sizes[out->axes.rank] = (size_t)json_integer_value(json_array_get(list, out->axes.rank));
        width *= (double)out->axes.sizes[out->axes.rank];
    }
    return !out->axes.rank || (width > 0 && width == (double)out->width);
}

static bool coding_from_json(json_t *stored, schema *out, error *err)
{
    json_t *list = json_object_get(stored, "centres");
    size_t count = json_array_size(list);
    if (count && !(out->centres = allocate(count, sizeof *out->centres, err)))
        return false;
    for (json_int_t feature, last = -1; out->centre_count < count; last = feature) {
        centred_feature *each = &out->centres[out->centre_count];
        if (json_unpack(json_array_get(list, out->centre_count++), "[IF]", &feature, &each->centre) ||
            feature <= last || (size_t)feature >= out->width)
            return false;
        each->feature = (size_t)feature;
    }
    bool categories = schema_count_columns(out, COLUMN_CATEGORY) > 0;
    return (!out->coded || (categories && !out->sparse)) && (!count || (categories && out->sparse));
}

static bool layout_from_json(json_t *stored, schema *out, error *err)
{
    const char *weight_name = json_string_value(json_object_get(stored, "weight_name"));
    out->weight_name = weight_name ? text_format(err, "%s", weight_name) : NULL;
    if (!texts_from_json(json_object_get(stored, "target_names"), &out->target_names, err) ||
        !texts_from_json(json_object_get(stored, "label_paths"), &out->label_paths, err))
        return false;
    size_t targets = out->target_names.count;
    out->layout = (label_layout){targets, json_is_true(json_object_get(stored, "weighted"))};
    return !targets || (targets > 1 && targets <= MAX_TARGETS && out->labels == LABELS_TARGETS);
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
    out->coded = json_is_true(json_object_get(stored, "coded"));
    out->labels = (label_kind)find_name(label_kind_names, labels);
    out->label_name = label_name ? text_format(err, "%s", label_name) : NULL;
    out->feature_path = feature_path ? text_format(err, "%s", feature_path) : NULL;
    out->numeric_classes = numeric;
    out->indexed = base >= 0;
    out->index_base = MAX(base, 0);
    out->transposed = json_is_true(json_object_get(stored, "transposed"));
    out->unpacked = json_is_true(json_object_get(stored, "unpacked"));
    return axes_from_json(json_object_get(stored, "axes"), out) && layout_from_json(stored, out, err) &&
           texts_from_json(json_object_get(stored, "table_paths"), &out->table_paths, err) &&
           words_from_json(classes, &out->classes, err) && (!table || table_from_json(table, out, err)) &&
           coding_from_json(stored, out, err);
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

static json_t *stored_columns(json_t *stored)
{
    return json_object_get(json_object_get(stored, "table"), "columns");
}

json_t *schema_json_without_levels(json_t *stored)
{
    json_t *out = json_copy(stored), *table = json_copy(json_object_get(stored, "table")),
           *columns = json_array();
    for (size_t i = 0; i < json_array_size(stored_columns(stored)); i++) {
        json_t *column = json_copy(json_array_get(stored_columns(stored), i));
        json_object_del(column, "levels");
        json_object_del(column, "joined_levels");
        json_array_append_new(columns, column);
    }
    json_object_set_new(table, "columns", columns);
    json_object_set_new(out, "table", table);
    return out;
}

static bool same_member(json_t *one, json_t *other, const char *key)
{
    json_t *left = json_object_get(one, key), *right = json_object_get(other, key);
    return left == right || json_equal(left, right);
}

static bool same_in_columns(json_t *one, json_t *other, const char *const *keys, size_t key_count)
{
    json_t *columns = stored_columns(one), *others = stored_columns(other);
    if (!columns || !others)
        return true;
    for (size_t i = 0; i < json_array_size(columns); i++)
        for (size_t k = 0; k < key_count; k++)
            if (!same_member(json_array_get(columns, i), json_array_get(others, i), keys[k]))
                return false;
    return json_array_size(columns) == json_array_size(others);
}

bool schema_json_same_columns(json_t *one, json_t *other)
{
    static const char *const keys[] = {"name", "role", "levels", "joined_levels", "date_features"};
    return same_in_columns(one, other, keys, COUNT_OF(keys));
}

bool schema_json_same_rows(json_t *one, json_t *other)
{
    static const char *const keys[] = {"marks_missing", "pooled"};
    return same_member(one, other, "coded") && schema_json_same_columns(one, other) &&
           same_in_columns(one, other, keys, COUNT_OF(keys));
}
