/* Laying arrays out as the named columns of a table, with the labels among them. */
#include "formats/table/columns.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/hdf5/table.h"
#include <string.h>

void hdf5_columns_free(hdf5_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        array_free(&columns->arrays[i]);
    free(columns->arrays);
    text_list_free(&columns->names);
    *columns = (hdf5_columns){0};
}

/* As columns, labels may have missing cells. The first file decides for all. */
static bool labels_are_columns(source *from, const reading *rules, error *err)
{
    const schema *data_schema = &rules->data_schema;
    array *labels = &from->labels;
    if (!labels->present || labels->rows != from->rows)
        return false;
    if (data_schema->column_count)
        return labels->width == schema_count_columns(data_schema, COLUMN_LABEL);
    if (labels->width == 1 || labels->parts)
        return true;
    if (rules->known)
        return data_schema->labels == LABELS_TARGETS;
    return rules->wanted == LABELS_TARGETS || !label_array_starts_one_hot(labels, err);
}

/* Each array of labels takes its own place if it is among the columns, and otherwise goes to their end. */
static void move_labels(hdf5_columns *columns, source *from, error *err)
{
    const text_list *paths = &from->label_paths;
    array *parts = from->labels.parts ? from->labels.parts : &from->labels;
    size_t capacity = columns->count;
    reserve(&columns->arrays, &capacity, columns->count + paths->count, sizeof *columns->arrays, err);
    for (size_t i = 0; i < paths->count && !failed(err); i++) {
        size_t index = text_list_find(&columns->names, paths->items[i]);
        if (index < columns->count)
            array_free(&columns->arrays[index]);
        else if (text_list_add(&columns->names, paths->items[i], err))
            return;
        columns->count = columns->names.count;
        columns->arrays[index] = parts[i];
        parts[i] = (array){0};
    }
    array_free(&from->labels);
}

/* The place among a row's labels at which an array starts, or NO_COLUMN. */
static size_t first_label(const hdf5_columns *columns, size_t index, const text_list *label_paths)
{
    size_t before = text_list_find(label_paths, columns->names.items[index]), first = 0;
    if (before == label_paths->count)
        return NO_COLUMN;
    while (before--)
        first += columns->arrays[text_list_find(&columns->names, label_paths->items[before])].width;
    return first;
}

/* A member's name or a dataset's, with an index if it has several columns; the full name where that is taken.
 * Labels get `label_names`, if there are any. */
static void name_columns(const hdf5_columns *columns, const source *from, const text_list *label_names,
                         table_structure *out, error *err)
{
    dictionary taken = {0};
    for (size_t i = 0; i < columns->count && !failed(err); i++) {
        const array *items = &columns->arrays[i];
        const char *stem = items->member ? items->member : columns->names.items[i] + 1;
        if (dictionary_find(&taken, stem, strlen(stem)) >= 0)
            stem = columns->names.items[i];
        dictionary_add(&taken, stem, strlen(stem), 0, err);
        size_t label = out->label_count ? first_label(columns, i, &from->label_paths) : NO_COLUMN;
        if (items->width > MAX_COLUMNS - out->names.count)
            fail(err, EASGD_ERR_INPUT, "%s has more than %d columns, which is the limit", items->file.path,
                 MAX_COLUMNS);
        if (!is_utf8(stem, strlen(stem)))
            fail(err, EASGD_ERR_INPUT, "%s: the name of column %zu is not UTF-8", items->file.path,
                 out->names.count + 1);
        for (size_t j = 0; j < items->width && !failed(err); j++) {
            if (label != NO_COLUMN)
                out->labels[label + j] = out->names.count;
            char *name = label != NO_COLUMN && label_names->count
                             ? text_format(err, "%s", label_names->items[label + j])
                         : items->width == 1 ? text_format(err, "%s", stem)
                                             : text_format(err, "%s[%zu]", stem, j);
            text_list_take(&out->names, name, err);
        }
        if (from->weight_name && !strcmp(from->weight_name, columns->names.items[i]) && !failed(err))
            out->weight_name = out->names.items[out->names.count - 1];
    }
    out->columns = out->names.count;
    dictionary_free(&taken);
}

easgd_status hdf5_columns_lay_out(hdf5_columns *columns, source *from, const reading *rules,
                                  table_structure *out, error *err)
{
    text_list label_names = {0};
    if (from->labels.width <= MAX_TARGETS && labels_are_columns(from, rules, err)) {
        out->label_count = from->labels.width;
        out->labels = allocate(out->label_count, sizeof *out->labels, err);
        if (rules->data_schema.column_count)
            schema_label_column_names(&rules->data_schema, &label_names, err);
        else if (out->label_count > 1)
            array_column_names(&from->labels, &label_names, err);
        move_labels(columns, from, err);
    }
    name_columns(columns, from, &label_names, out, err);
    text_list_free(&label_names);
    return err->status;
}
