/* The summary of a dataset, as JSON. */
#include "dataset/describe.h"
#include "base/memory.h"
#include "dataset/dataset.h"
#include "dataset/dataset_parts.h"
#include <math.h>

typedef struct extremes {
    double least, most;
    int64_t labelled_rows;
    double label_mean, label_spread; /* Welford's running mean and sum of squares */
} extremes;

static easgd_status widen(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    extremes *seen = self;
    const row_block *block = rows->block;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = (size_t)rows->rows[i];
        size_t start = row_block_start(block, row), end = row_block_start(block, row + 1);
        double values[256];
        for (size_t count; (count = MIN(end - start, COUNT_OF(values))); start += count) {
            elements_convert(count, block->type,
                             (const char *)block->values + start * element_size(block->type), ELEMENT_F64,
                             values);
            for (size_t k = 0; k < count; k++) {
                seen->least = MIN(seen->least, values[k]);
                seen->most = MAX(seen->most, values[k]);
            }
        }
        if (block->labels && !isnan(block->labels[row])) {
            double offset = block->labels[row] - seen->label_mean;
            seen->label_mean += offset / (double)++seen->labelled_rows;
            seen->label_spread += offset * (block->labels[row] - seen->label_mean);
        }
    }
    return err->status;
}

static void keep_note(void *notes, const char *line) { json_array_append_new(notes, json_string(line)); }

static json_t *describe_columns(const schema *data_schema, const statistics *facts)
{
    json_t *columns = json_array();
    for (const schema_column *column = data_schema->columns;
         column < data_schema->columns + data_schema->column_count; column++) {
        json_t *item = json_pack("{ss ss}", "name", column->name, "role", column_role_names[column->role]);
        if (column->role == COLUMN_NUMBER) {
            json_object_set_new(item, "mean", json_real(facts->mean[column->feature]));
            json_object_set_new(item, "deviation", json_real(sqrt(facts->variance[column->feature])));
        } else if (column->role == COLUMN_CATEGORY) {
            json_object_set_new(item, "levels", json_integer((json_int_t)column->levels.count));
        }
        json_array_append_new(columns, item);
    }
    return columns;
}

static void describe_labels(const schema *data_schema, const statistics *facts, const extremes *seen,
                            json_t *out)
{
    json_object_set_new(out, "labels", json_string(label_kind_names[data_schema->labels]));
    if (data_schema->label_name && data_schema->labels != LABELS_NONE)
        json_object_set_new(out, "label", json_string(data_schema->label_name));
    if (data_schema->labels == LABELS_TARGETS) {
        json_object_set_new(out, "label_mean", json_real(seen->label_mean));
        json_object_set_new(out, "label_deviation",
                            json_real(sqrt(seen->label_spread / (double)seen->labelled_rows)));
    } else if (data_schema->labels == LABELS_CLASSES) {
        json_t *classes = json_array();
        for (size_t k = 0; k < data_schema->classes.count; k++)
            json_array_append_new(classes,
                                  json_pack("{ss sI}", "name", dictionary_text(&data_schema->classes, k),
                                            "rows", (json_int_t)facts->class_rows[k]));
        json_object_set_new(out, "classes", classes);
    }
}

static json_t *summarise(const dataset *data, extremes seen, json_t *notes)
{
    const dataset_index *files = &data->store->files;
    const schema *data_schema = dataset_schema(data);
    const statistics *facts = dataset_statistics(data);
    double mean = 0;
    for (size_t j = 0; j < data_schema->width; j++)
        mean += facts->mean[j] / (double)data_schema->width;
    if ((double)facts->entries < (double)facts->rows * (double)data_schema->width) {
        seen.least = MIN(seen.least, 0);
        seen.most = MAX(seen.most, 0);
    }
    json_t *out = json_pack("{ss ss sI sI sI sI sb sf sf sf}", "format", files->sources->format->name, "type",
                            element_name(files->type), "files", (json_int_t)files->source_count, "rows",
                            (json_int_t)facts->rows, "features", (json_int_t)data_schema->width, "entries",
                            (json_int_t)facts->entries, "sparse", data_schema->sparse, "minimum", seen.least,
                            "maximum", seen.most, "mean", mean);
    describe_labels(data_schema, facts, &seen, out);
    if (data_schema->column_count)
        json_object_set_new(out, "columns", describe_columns(data_schema, facts));
    json_object_set(out, "notes", notes);
    return out;
}

json_t *data_describe(const text_list *paths, const settings *options, error *err)
{
    json_t *choices = paths->count == 1 && !options->has.x ? hdf5_describe_choices(paths->items[0]) : NULL;
    if (choices)
        return choices;
    comm solo = comm_solo();
    json_t *notes = json_array(), *out = NULL;
    logger collector = {.self = notes, .note = keep_note};
    data_request request = {.paths = paths, .options = options, .use = USE_DESCRIBING, .logs = &collector};
    dataset *data = NULL;
    extremes seen = {.least = INFINITY, .most = -INFINITY};
    if (!dataset_open(&solo, &request, &data, err) &&
        !dataset_visit(data, 0, 1, SIZE_MAX, widen, &seen, err) && !(out = summarise(data, seen, notes)))
        fail(err, EASGD_ERR_MEMORY, "out of memory while describing the data");
    dataset_close(data);
    json_decref(notes);
    return out;
}
