/* Import streams one epoch, as training would, into the shard writer. The spans are cut at fixed rows, so the
 * shards are the same on any number of ranks. */
#include "dataset/shards/import.h"
#include "base/clock.h"
#include "base/memory.h"
#include "data/holdout.h"
#include "data/labels.h"
#include "dataset/data_paths.h"
#include "dataset/dataset_parts.h"
#include "dataset/loader.h"
#include "dataset/shards/shard_writer.h"
#include "formats/hdf5/packed.h"
#include <math.h>
#include <string.h>

typedef struct copier {
    loader *rows;
    int64_t total, spans;
} copier;

static span span_at(const copier *job, int64_t index)
{
    int64_t first = share_start(job->total, index, job->spans);
    return (span){.first = first, .count = share_start(job->total, index + 1, job->spans) - first};
}

static easgd_status produce(void *self, int64_t first, size_t most, int64_t end, batch *out, error *err)
{
    copier *job = self;
    int64_t index = share_holding(job->total, first, job->spans);
    span work = span_at(job, index), next = span_at(job, index + 1);
    loader_expect(job->rows, &work);
    if (next.first < end)
        loader_expect(job->rows, &next);
    work.used = first - work.first;
    return loader_take(job->rows, &work, MIN(most, (size_t)(work.count - work.used)), out, &(double){0}, err);
}

/* Labels that are numbers keep their values. Returns those of the classes as a new array, or NULL. */
static double *choose_labels(const schema *data_schema, element_type *type, error *err)
{
    double *values =
        data_schema->numeric_classes ? allocate(data_schema->classes.count, sizeof *values, err) : NULL;
    *type = data_schema->labels == LABELS_CLASSES ? ELEMENT_I32 : ELEMENT_F64;
    for (size_t k = 0; values && k < data_schema->classes.count; k++) {
        values[k] = class_value(&data_schema->classes, k);
        if (values[k] != floor(values[k]) || fabs(values[k]) > INT32_MAX)
            *type = ELEMENT_F64;
    }
    return values;
}

static bool fits_bytes(const dictionary *classes, const double *values)
{
    for (size_t k = 0; k < classes->count; k++)
        if (values ? values[k] < 0 || values[k] > UINT8_MAX : k > UINT8_MAX)
            return false;
    return true;
}

/* Rows are packed as they are read, so that the shuffle moves few bytes. */
static void pack_if_possible(dataset *data, shard_spec *spec, error *err)
{
    dataset_index *files = &data->store->files;
    if (!files->packing || data->store->form.from_stored.values || !hdf5_packed_can_name(files->packing, err))
        return;
    dataset_index_pack(files);
    spec->packing = files->packing;
    if (spec->label_type == ELEMENT_I32 && fits_bytes(&dataset_schema(data)->classes, spec->class_values))
        spec->label_type = ELEMENT_U8;
}

static void write_shards(const comm *world, dataset *data, const settings *options, shard_spec *spec,
                         error *err)
{
    const schema *data_schema = dataset_schema(data);
    copier job = {.total = dataset_rows(data)};
    spec->rows = job.total;
    spec->width = data_schema->width;
    spec->sparse = data_schema->sparse;
    spec->entries = dataset_entries(data);
    spec->type = dataset_type(data);
    spec->labelled = dataset_has_labels(data);
    spec->layout = spec->labelled ? data_schema->layout : (label_layout){0};
    double *class_values = spec->labelled ? choose_labels(data_schema, &spec->label_type, err) : NULL;
    spec->class_values = class_values;
    pack_if_possible(data, spec, err);
    spec->schema = schema_to_json(data_schema, err);
    spec->produce = produce;
    spec->self = &job;
    if (!failed(err) && !loader_create(data, (uint64_t)options->seed, 1, &job.rows, err))
        job.spans = (job.total - 1) / loader_span_rows(job.rows) + 1;
    shards_write(world, spec, err);
    spec->self = NULL;
    loader_free(job.rows);
    json_decref(spec->schema);
    free(class_values);
}

/* Collective. The data that --like names, opened only for its schema, under options that must outlive it.
 * HDF5 files have their own labels, so a file of labels is then for the new rows alone. */
static dataset *open_model_data(const comm *world, settings *options, error *err)
{
    dataset *data = NULL;
    text_list paths = {0}, files = {0};
    text_list_add(&paths, options->like, err);
    data_paths_expand(&paths, &files, &(error){0});
    if (options->labels.count && files.count && is_hdf5_name(files.items[0])) {
        options->labels = options->target = (text_list){0};
        options->has.labels = options->has.target = false;
    }
    text_list_free(&files);
    dataset_open(
        world,
        &(data_request){
            .paths = &paths, .options = options, .use = USE_COPYING, .schema_only = true, .coded = true},
        &data, err);
    text_list_free(&paths);
    return data;
}

easgd_status import_data(const comm *world, const text_list *paths, const settings *options,
                         const logger *logs, json_t **result, error *err)
{
    double start = clock_seconds();
    if (!options->has.out)
        fail(err, EASGD_ERR_INPUT, "import needs --out, the folder for the shards");
    else if (!world->rank)
        shards_check_output(options->out, options->force, err);
    settings like_options = *options;
    dataset *like = !comm_agree(world, err) && options->has.like ? open_model_data(world, &like_options, err)
                                                                 : NULL,
            *data = NULL;
    data_request request = {.paths = paths,
                            .options = options,
                            .use = USE_COPYING,
                            .known = like ? dataset_schema(like) : NULL,
                            .logs = logs,
                            .coded = true};
    shard_spec spec = {.path = options->out,
                       .force = options->force,
                       .shards = options->has.shards ? options->shards : 0,
                       .logs = logs};
    if (!failed(err) && !dataset_open(world, &request, &data, err))
        write_shards(world, data, options, &spec, err);
    if (!failed(err))
        *result =
            json_pack("{ss ss* sI sI sI ss sb ss sI sf}", "status", "finished", "out",
                      is_utf8(options->out, strlen(options->out)) ? options->out : NULL, "shards",
                      (json_int_t)spec.shards, "rows", (json_int_t)spec.rows, "features",
                      (json_int_t)schema_indicator_width(dataset_schema(data)), "type",
                      element_name(spec.type), "sparse", spec.sparse, "labels",
                      label_kind_names[spec.labelled ? dataset_schema(data)->labels : LABELS_NONE], "classes",
                      (json_int_t)dataset_schema(data)->classes.count, "seconds", clock_seconds() - start);
    if (!failed(err) && label_count(spec.layout) > 1)
        json_object_set_new(*result, "targets", json_integer((json_int_t)spec.layout.targets));
    if (!failed(err) && spec.layout.weighted)
        json_object_set_new(*result, "weighted", json_true());
    dataset_close(data);
    dataset_close(like);
    return err->status;
}
