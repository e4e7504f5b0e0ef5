/* The summary of a dataset, as JSON. */
#include "dataset/describe.h"
#include "base/memory.h"
#include "dataset/dataset.h"
#include "dataset/dataset_parts.h"
#include <math.h>

/* West's running mean and sum of squares. */
typedef struct running_moments {
    double mean, spread;
} running_moments;

typedef struct class_total {
    int64_t rows;
    double weight;
} class_total;

/* What the statistics of training do not hold, or would count unlabelled rows in. */
typedef struct data_survey {
    double least, most; /* of the numbers, with 0 and 1 for a category */
    size_t *codes;      /* see schema_count_codes; NULL unless the rows are coded */
    int64_t labelled_rows;
    double weight, least_weight, most_weight;
    running_moments *targets; /* one of these two is NULL */
    class_total *classes;
} data_survey;

static void add_labels(data_survey *seen, const row_block *block, size_t row)
{
    const double *labels = row_labels(block, row);
    double weight = row_weight(block, row);
    seen->labelled_rows++;
    seen->weight += weight;
    seen->least_weight = MIN(seen->least_weight, weight);
    seen->most_weight = MAX(seen->most_weight, weight);
    if (seen->classes) {
        seen->classes[(size_t)*labels].rows++;
        seen->classes[(size_t)*labels].weight += weight;
    }
    for (size_t k = 0; seen->targets && weight > 0 && k < label_count(block->layout); k++) {
        running_moments *target = &seen->targets[k];
        double offset = weight * (labels[k] - target->mean);
        target->mean += offset / seen->weight;
        target->spread += offset * (labels[k] - target->mean);
    }
}

static easgd_status widen(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    data_survey *seen = self;
    const row_block *block = rows->block;
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = (size_t)rows->rows[i];
        size_t start = row_block_start(block, row), end = row_block_start(block, row + 1);
        double values[256];
        size_t origin = start;
        for (size_t count; (count = MIN(end - start, COUNT_OF(values))); start += count) {
            elements_convert(count, block->type,
                             (const char *)block->values + start * element_size(block->type), ELEMENT_F64,
                             values);
            for (size_t k = 0; k < count; k++) {
                bool code = seen->codes && seen->codes[start - origin + k];
                seen->least = MIN(seen->least, code ? 0 : values[k]);
                seen->most = MAX(seen->most, code ? 1 : values[k]);
            }
        }
        if (block->labels && !isnan(*row_labels(block, row)))
            add_labels(seen, block, row);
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
        if (column->role == COLUMN_DATE)
            json_object_update_new(item, date_coding_describe(&column->date));
        if (column->marks_missing)
            json_object_set_new(
                item, "missing",
                json_integer(llround(
                    facts->nonzeros[column->feature + schema_column_width(column, data_schema->coded) - 1])));
        if (column->pooled)
            json_object_set_new(item, "pooled", json_true());
        json_array_append_new(columns, item);
    }
    return columns;
}

static json_t *describe_classes(const schema *data_schema, const data_survey *seen)
{
    json_t *classes = json_array();
    for (size_t k = 0; k < data_schema->classes.count; k++) {
        json_t *item = json_pack("{ss sI}", "name", dictionary_text(&data_schema->classes, k), "rows",
                                 (json_int_t)seen->classes[k].rows);
        if (data_schema->layout.weighted)
            json_object_set_new(item, "weight", json_real(seen->classes[k].weight));
        json_array_append_new(classes, item);
    }
    return classes;
}

static json_t *deviation(const data_survey *seen, size_t k)
{
    return json_real(sqrt(seen->targets[k].spread / seen->weight));
}

static json_t *describe_targets(const text_list *names, const data_survey *seen)
{
    json_t *targets = json_array();
    for (size_t k = 0; k < names->count; k++)
        json_array_append_new(targets, json_pack("{ss sf so*}", "name", names->items[k], "mean",
                                                 seen->targets[k].mean, "deviation", deviation(seen, k)));
    return targets;
}

static void describe_labels(const schema *data_schema, const data_survey *seen, json_t *out)
{
    json_object_set_new(out, "labels", json_string(label_kind_names[data_schema->labels]));
    if (data_schema->label_name && data_schema->labels != LABELS_NONE)
        json_object_set_new(out, "label", json_string(data_schema->label_name));
    if (seen->classes) {
        json_object_set_new(out, "classes", describe_classes(data_schema, seen));
    } else if (seen->targets && data_schema->target_names.count) {
        json_object_set_new(out, "targets", describe_targets(&data_schema->target_names, seen));
    } else if (seen->targets) {
        json_object_set_new(out, "label_mean", json_real(seen->targets->mean));
        json_object_set_new(out, "label_deviation", deviation(seen, 0));
    }
    if (data_schema->layout.weighted) {
        json_object_set_new(out, "weights", json_string(data_schema->weight_name));
        json_object_set_new(out, "weight_minimum", json_real(seen->least_weight));
        json_object_set_new(out, "weight_maximum", json_real(seen->most_weight));
        json_object_set_new(out, "weight_mean", json_real(seen->weight / (double)seen->labelled_rows));
    }
}

static easgd_status survey(dataset *data, data_survey *seen, error *err)
{
    const schema *data_schema = dataset_schema(data);
    if (data_schema->coded && (seen->codes = allocate(data_schema->width, sizeof *seen->codes, err)))
        schema_count_codes(data_schema, seen->codes);
    if (data_schema->labels == LABELS_CLASSES)
        seen->classes = allocate(data_schema->classes.count, sizeof *seen->classes, err);
    else if (data_schema->labels == LABELS_TARGETS)
        seen->targets = allocate(label_count(data_schema->layout), sizeof *seen->targets, err);
    return failed(err) ? err->status : dataset_visit(data, 0, 1, SIZE_MAX, widen, seen, err);
}

static json_t *summarise(const dataset *data, data_survey seen, json_t *notes)
{
    const dataset_index *files = &data->store->files;
    const schema *data_schema = dataset_schema(data);
    const statistics *facts = dataset_statistics(data);
    size_t features = schema_indicator_width(data_schema);
    double mean = 0;
    for (size_t j = 0; j < data_schema->width; j++)
        mean += (seen.codes && seen.codes[j] ? 1 : facts->mean[j]) / (double)features;
    if ((double)facts->entries < (double)facts->rows * (double)data_schema->width) {
        seen.least = MIN(seen.least, 0);
        seen.most = MAX(seen.most, 0);
    }
    json_t *out = json_pack("{ss ss sI sI sI sI sb sf sf sf}", "format", files->sources->format->name, "type",
                            element_name(files->type), "files", (json_int_t)files->source_count, "rows",
                            (json_int_t)facts->rows, "features", (json_int_t)features, "entries",
                            (json_int_t)facts->entries, "sparse", data_schema->sparse, "minimum", seen.least,
                            "maximum", seen.most, "mean", mean);
    if (data_schema->axes.rank)
        json_object_set_new(out, "axes", row_axes_to_json(&data_schema->axes));
    describe_labels(data_schema, &seen, out);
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
    data_request request = {
        .paths = paths, .options = options, .use = USE_DESCRIBING, .logs = &collector, .coded = true};
    dataset *data = NULL;
    data_survey seen = {.least = INFINITY, .most = -INFINITY, .least_weight = INFINITY};
    if (!dataset_open(&solo, &request, &data, err) && !survey(data, &seen, err) &&
        !(out = summarise(data, seen, notes)))
        fail(err, EASGD_ERR_MEMORY, "out of memory while describing the data");
    free(seen.codes);
    free(seen.targets);
    free(seen.classes);
    dataset_close(data);
    json_decref(notes);
    return out;
}
