/* Schemas: the places and names of their values, and their copies. */
#include "data/schema.h"
#include "base/memory.h"
#include "data/spelling.h"
#include <math.h>
#include <string.h>

const char *const label_kind_names[] = {"automatic", "classes", "targets", "none", NULL};
const char *const column_role_names[] = {"number", "date", "category", "label", "weight", "dropped", NULL};

schema_column *schema_add_column(schema *data_schema, const char *name, error *err)
{
    if (!reserve(&data_schema->columns, &data_schema->column_capacity, data_schema->column_count + 1,
                 sizeof *data_schema->columns, err))
        return NULL;
    schema_column *column = &data_schema->columns[data_schema->column_count++];
    *column = (schema_column){.name = text_format(err, "%s", name)};
    return column->name ? column : NULL;
}

easgd_status schema_column_seal(schema_column *column, error *err)
{
    if ((column->owners = allocate(1, sizeof *column->owners, err)))
        atomic_init(column->owners, 1);
    return spellings_index(&column->levels, &column->spellings, err);
}

size_t schema_column_width(const schema_column *column, bool coded)
{
    if (column->role == COLUMN_CATEGORY)
        return coded ? 1 : column->levels.count + column->pooled;
    if (column->role == COLUMN_DATE)
        return date_feature_count(&column->date) + column->marks_missing;
    return column->role == COLUMN_NUMBER ? 1 + (size_t)column->marks_missing : 0;
}

void schema_column_expand(const schema_column *column, date_memo *days, size_t count, double *values,
                          size_t width)
{
    size_t last = schema_column_width(column, true) - 1;
    for (size_t i = 0; i < count; i++, values += width) {
        bool missing = isnan(*values);
        if (column->role == COLUMN_DATE)
            date_memo_features(days, &column->date, *values, values);
        else
            *values = missing ? column->fill : *values;
        if (column->marks_missing)
            values[last] = missing;
    }
}

size_t schema_indicator_width(const schema *data_schema)
{
    size_t width = 0;
    for (size_t i = 0; data_schema->coded && i < data_schema->column_count; i++)
        width += schema_column_width(&data_schema->columns[i], false);
    return data_schema->coded ? width : data_schema->width;
}

void schema_count_codes(const schema *data_schema, size_t *out)
{
    memset(out, 0, data_schema->width * sizeof *out);
    for (size_t i = 0; data_schema->coded && i < data_schema->column_count; i++)
        if (data_schema->columns[i].role == COLUMN_CATEGORY)
            out[data_schema->columns[i].feature] = schema_column_codes(&data_schema->columns[i]);
}

void schema_mark_trends(const schema *data_schema, bool *out)
{
    memset(out, 0, data_schema->width * sizeof *out);
    for (size_t i = 0; i < data_schema->column_count; i++)
        if (data_schema->columns[i].role == COLUMN_DATE)
            out[data_schema->columns[i].feature] = true;
}

void schema_number_features(schema *data_schema)
{
    data_schema->width = 0;
    for (size_t i = 0; i < data_schema->column_count; i++) {
        data_schema->columns[i].feature = data_schema->width;
        data_schema->width += schema_column_width(&data_schema->columns[i], data_schema->coded);
    }
}

void schema_set_coded(schema *data_schema, bool coded)
{
    bool categories = schema_count_columns(data_schema, COLUMN_CATEGORY) > 0;
    data_schema->coded = coded && categories;
    data_schema->sparse &= !categories;
    data_schema->centre_count = 0;
    schema_number_features(data_schema);
}

void schema_bare_dates(schema *data_schema)
{
    for (size_t i = 0; i < data_schema->column_count; i++) {
        schema_column *column = &data_schema->columns[i];
        column->date.bare = column->role == COLUMN_DATE;
        column->marks_missing &= !column->date.bare;
    }
    schema_number_features(data_schema);
}

size_t schema_count_columns(const schema *data_schema, column_role role)
{
    size_t count = 0;
    for (size_t i = 0; i < data_schema->column_count; i++)
        count += data_schema->columns[i].role == role;
    return count;
}

easgd_status schema_label_column_names(const schema *data_schema, text_list *out, error *err)
{
    for (size_t left = schema_count_columns(data_schema, COLUMN_LABEL); left && !failed(err); left--)
        text_list_add(out, "", err);
    for (size_t i = 0; i < data_schema->column_count && !failed(err); i++) {
        const schema_column *column = &data_schema->columns[i];
        if (column->role == COLUMN_LABEL) {
            free(out->items[column->target]);
            out->items[column->target] = text_format(err, "%s", column->name);
        }
    }
    return err->status;
}

static void name_values(const schema_column *column, bool coded, text_list *out, error *err)
{
    bool indicators = column->role == COLUMN_CATEGORY && !coded;
    if (column->role == COLUMN_DATE)
        date_feature_names(&column->date, column->name, out, err);
    else if (!indicators && schema_column_width(column, coded))
        text_list_add(out, column->name, err);
    if (column->marks_missing)
        text_list_take(out, text_format(err, "%s is missing", column->name), err);
    for (size_t k = 0; indicators && k < column->levels.count; k++)
        text_list_take(out, text_format(err, "%s=%s", column->name, dictionary_text(&column->levels, k)),
                       err);
    if (indicators && column->pooled)
        text_list_take(out, text_format(err, "%s is other", column->name), err);
}

easgd_status schema_feature_names(const schema *data_schema, text_list *out, error *err)
{
    for (size_t i = 0; !data_schema->column_count && i < data_schema->width && !failed(err); i++)
        text_list_take(out, text_format(err, "x%zu", i + 1), err);
    for (size_t i = 0; i < data_schema->column_count; i++)
        name_values(&data_schema->columns[i], data_schema->coded, out, err);
    return err->status;
}

static void free_columns(schema *data_schema)
{
    for (size_t i = 0; i < data_schema->column_count; i++) {
        schema_column *column = &data_schema->columns[i];
        free(column->name);
        if (column->owners && atomic_fetch_sub(column->owners, 1) > 1)
            continue;
        dictionary_free(&column->levels);
        dictionary_free(&column->spellings);
        free((void *)column->owners);
    }
    free(data_schema->columns);
    free(data_schema->centres);
    data_schema->columns = NULL;
    data_schema->centres = NULL;
    data_schema->column_count = data_schema->column_capacity = data_schema->centre_count = 0;
}

easgd_status schema_take_rows(schema *to, const schema *from, error *err)
{
    free_columns(to);
    to->width = from->width;
    to->coded = from->coded;
    to->sparse = from->sparse;
    for (size_t i = 0; i < from->column_count && schema_add_column(to, from->columns[i].name, err); i++) {
        schema_column *column = &to->columns[i];
        char *name = column->name;
        *column = from->columns[i];
        column->name = name;
        if (column->owners)
            atomic_fetch_add(column->owners, 1);
        else
            column->levels = column->spellings = (dictionary){0};
    }
    if (from->centre_count && (to->centres = allocate(from->centre_count, sizeof *to->centres, err))) {
        to->centre_count = from->centre_count;
        memcpy(to->centres, from->centres, to->centre_count * sizeof *to->centres);
    }
    return err->status;
}

/* All but the levels go through their stored form, so that a copy is what a later reader would have. */
easgd_status schema_copy(const schema *from, schema *out, error *err)
{
    schema bare = *from;
    bare.column_count = bare.centre_count = 0;
    bare.coded = false;
    *out = (schema){0};
    json_t *stored = schema_to_json(&bare, err);
    if (stored && !schema_from_json(stored, out, err) && from->column_count) {
        out->named_columns = from->named_columns;
        out->decimal_comma = from->decimal_comma;
        for (size_t i = 0; i < from->missing.count; i++)
            text_list_add(&out->missing, from->missing.items[i], err);
        for (size_t i = 0; i < from->not_missing.count; i++)
            text_list_add(&out->not_missing, from->not_missing.items[i], err);
        schema_take_rows(out, from, err);
    }
    json_decref(stored);
    return err->status;
}

void schema_free(schema *data_schema)
{
    free_columns(data_schema);
    free(data_schema->label_name);
    text_list_free(&data_schema->target_names);
    text_list_free(&data_schema->label_paths);
    free(data_schema->weight_name);
    free(data_schema->feature_path);
    text_list_free(&data_schema->table_paths);
    dictionary_free(&data_schema->classes);
    text_list_free(&data_schema->missing);
    text_list_free(&data_schema->not_missing);
    *data_schema = (schema){0};
}
