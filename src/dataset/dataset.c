/* Opening a dataset: the memory it may take, its split, its statistics, and what the user hears of it. */
#include "dataset/dataset.h"
#include "base/memory.h"
#include "data/measure.h"
#include "dataset/dataset_parts.h"
#include "dataset/handover.h"
#include "dataset/host_local.h"
#include <math.h>
#include <string.h>

enum {
    MEBIBYTE = 1 << 20,
    USUAL_SPAN = 64 << 20,
    COPYING_SPAN = 24 << 20,
    LARGEST_SPAN = 768 << 20,
    MEASURED_BYTES = 1 << 18
};

/* What hosts with files of their own gather for every rank: of the training rows, and of those set aside. */
enum { GATHERED_ROWS = 4096, GATHERED_HELD_ROWS = 100000 };

typedef struct budget {
    size_t rank, resident; /* what one rank may hold, and the most that a host keeps in memory */
} budget;

/* Collective. The same on every rank, so that all take the same path. */
static budget choose_budget(const comm *world, const comm *host, const data_request *request)
{
    int64_t usable = (int64_t)(available_memory() / 5 * 3), sizes[] = {usable / host->size, usable};
    comm_reduce(world, REDUCE_MIN, ELEMENT_I64, sizes, COUNT_OF(sizes));
    /* A power of two, because the order of streamed rows may depend on it and free memory is never quite the
     * same. */
    budget out = {(size_t)1 << (63 - __builtin_clzll((uint64_t)sizes[0] | MEBIBYTE)), (size_t)sizes[1]};
    if (request->options->has.memory) {
        out.rank = (size_t)request->options->memory * MEBIBYTE;
        out.resident = MIN(out.rank, out.resident / 2 * 3);
    }
    out.resident = request->use == USE_TRAINING     ? out.resident
                   : request->use == USE_VALIDATION ? out.resident / 4
                                                    : 0;
    return out;
}

static void open_index(const comm *world, const comm *host, const data_request *request, size_t memory,
                       row_store *store, error *err)
{
    static const label_need needs[] = {[USE_TRAINING] = NEED_LABELS,
                                       [USE_VALIDATION] = NEED_LABELS,
                                       [USE_PREDICTION] = NEED_ALL_ROWS,
                                       [USE_COPYING] = NEED_ANY_LABELS,
                                       [USE_DESCRIBING] = NEED_ALL_ROWS};
    const settings *options = request->options;
    label_kind labels = request->labels;
    if (labels == LABELS_AUTOMATIC && options->has.label_kind)
        labels = strcmp(options->label_kind, "classes") ? LABELS_TARGETS : LABELS_CLASSES;
    /* A loader holds two spans, and the rest is for a sample and for HDF5's storage chunks. */
    size_t limit = MIN(memory / 8 * 3, LARGEST_SPAN);
    store->files.rules =
        (reading){.options = options, .logs = request->logs, .need = needs[request->use], .memory = memory};
    store->files.rules.validating = request->use == USE_VALIDATION;
    store->files.rules.identifiers = request->identifiers;
    store->files.rules.borrowed_weights = request->use == USE_VALIDATION || request->schema_only;
    dataset_index_request files = {
        .paths = request->paths,
        .known = request->known,
        .labels = labels,
        .host_local = store->hosts.local,
        .span_bytes = MIN(limit, request->use >= USE_COPYING ? COPYING_SPAN : USUAL_SPAN),
        .span_limit = limit,
        .label_paths = options->labels.count && request->use != USE_VALIDATION ? &options->labels : NULL};
    (files.host_local ? dataset_index_open_hosts : dataset_index_open)(world, host, &files, &store->files,
                                                                       err);
}

/* Collective. */
static host_place find_place(const comm *world, const comm *host, const data_request *request)
{
    host_place place = {
        .first_rank = world->rank, .part = host->rank, .parts = host->size, .present_ranks = world->size};
    place.local = request->use == USE_TRAINING && request->options->host_local && host->size < world->size;
    comm_broadcast(host, 0, &place.first_rank, sizeof place.first_rank);
    int serving = place.first_rank == 0;
    place.worker = MAX(host->rank - serving, 0);
    place.workers = host->size - serving;
    return place;
}

static dataset *new_side(row_store *store, row_subset subset, int64_t rows, error *err)
{
    dataset *side = allocate(1, sizeof *side, err);
    if (side)
        *side = (dataset){.store = store, .rows = rows, .subset = subset};
    return side;
}

/* Collective. This host's part of *wanted rows to set aside, rounded up, but leaving it a row to train on.
 * *wanted becomes the sum of the parts. */
static int64_t own_part(const comm *world, const dataset *data, int64_t *wanted)
{
    int64_t rows = dataset_own_rows(data), kept = share_start(data->rows - *wanted, rows, data->rows);
    int64_t own = rows - MAX(kept, rows > 0);
    *wanted = dataset_sum_over_hosts(world, data, own);
    return own;
}

/* Collective. */
static void split(const comm *world, dataset *data, const data_request *request, error *err)
{
    const settings *options = request->options;
    uint64_t seed = (uint64_t)options->seed;
    int64_t own_rows = data->store->files.rows, rows = dataset_sum_over_hosts(world, data, own_rows);
    data->rows = data->store->hosts.all_rows = data->store->hosts.present_rows = rows;
    data->subset = subset_split(own_rows, 0, seed, false);
    bool holds_out = request->use == USE_TRAINING && options->holdout > 0;
    int64_t held = holds_out ? MIN(MAX(llround(options->holdout * (double)rows), 1), rows - 1) : 0;
    int64_t own = own_part(world, data, &held);
    if (holds_out && !held)
        fail(err, EASGD_ERR_INPUT, "--holdout needs at least two rows, and %s has one",
             rows > 1 ? "each host" : "the data");
    else if (holds_out)
        data->held_out = new_side(data->store, subset_split(own_rows, own, seed, true), held, err);
    data->subset = data->unvalidated = subset_split(own_rows, own, seed, false);
    data->rows -= held;
    int64_t stopping =
        request->stopping_rows ? request->stopping_rows(options, dataset_schema(data), data->rows) : 0;
    if (stopping >= data->rows) {
        fail(err, EASGD_ERR_INPUT, "--stop-holdout is %lld, but there are only %lld training rows",
             (long long)stopping, (long long)data->rows);
        return;
    }
    own = own_part(world, data, &stopping);
    if (stopping > 0) {
        data->stopping =
            new_side(data->store, subset_split_again(&data->unvalidated, own, seed, true), stopping, err);
        data->subset = subset_split_again(&data->unvalidated, own, seed, false);
        data->rows -= stopping;
    }
}

/* Collective, and agrees on err. */
static easgd_status gather_samples(const comm *world, dataset *data, error *err)
{
    dataset_gather_sample(world, data, GATHERED_ROWS, err);
    if (data->held_out && !failed(err))
        dataset_gather_sample(world, data->held_out, GATHERED_HELD_ROWS, err);
    if (data->stopping && !failed(err))
        dataset_gather_sample(world, data->stopping, GATHERED_HELD_ROWS, err);
    return err->status;
}

/* Collective. */
static void tell_hosts(const comm *world, const dataset *data, const data_request *request, bool resident)
{
    int64_t own = data->store->files.rows, extremes[] = {own, own ? -own : INT64_MIN};
    comm_reduce(world, REDUCE_MAX, ELEMENT_I64, extremes, COUNT_OF(extremes));
    long long hosts = dataset_sum_over_hosts(world, data, own > 0),
              streaming = dataset_sum_over_hosts(world, data, !resident);
    log_note(
        request->logs,
        "%s: %lld rows on %lld host%s (%lld to %lld each, streamed on %lld), %lld to train on, %zu features",
        request->paths->items[0], (long long)data->store->hosts.all_rows, hosts, hosts == 1 ? "" : "s",
        (long long)-extremes[1], (long long)extremes[0], streaming, (long long)data->rows,
        schema_indicator_width(dataset_schema(data)));
    dataset_index_tell_labels(dataset_schema(data), request->known, request->logs);
}

static void tell_summary(const dataset *data, const data_request *request, bool resident)
{
    const dataset_index *files = &data->store->files;
    const schema *data_schema = &files->rules.data_schema;
    char others[48] = "", held[48] = "", stopping[48] = "";
    if (files->source_count > 1)
        snprintf(others, sizeof others, " and %zu more", files->source_count - 1);
    if (data->held_out)
        snprintf(held, sizeof held, ", %lld held out", (long long)dataset_rows(data->held_out));
    if (data->stopping)
        snprintf(stopping, sizeof stopping, ", %lld to stop on", (long long)dataset_rows(data->stopping));
    log_note(request->logs, "%s%s: %lld rows%s%s, %zu %s%s features, %.2f MiB%s", files->sources->file.path,
             others, (long long)files->rows, held, stopping, schema_indicator_width(data_schema),
             data_schema->sparse ? "sparse " : "", element_name(files->type),
             (double)files->rows * (double)dataset_index_row_bytes(files) / MEBIBYTE,
             request->use > USE_VALIDATION ? ""
             : resident                    ? " in memory"
                                           : ", streamed");
    dataset_index_tell_labels(data_schema, request->known, request->logs);
    if (!resident && request->use == USE_TRAINING && files->sources->format->divisible)
        log_note(request->logs,
                 "text is parsed again in every epoch; shards from 'easgd import' stream faster");
    else if (!resident && request->use == USE_TRAINING && files->storage_chunks_cut)
        log_note(request->logs,
                 "the HDF5 chunks are too large to mix in this memory, so each is read several "
                 "times an epoch; shards from 'easgd import' stream faster");
}

typedef struct measuring {
    const schema *data_schema;
    measurement *sums;
    const logger *logs;
    double rows; /* in the first rank's share */
    bool by_feature;
} measuring;

static easgd_status start_measuring(void *self, const batch *rows, int64_t first, error *err)
{
    (void)first;
    measuring *job = self;
    job->sums = measure_start(job->data_schema, rows, job->by_feature, err);
    return err->status;
}

static easgd_status keep_measuring(void *self, const batch *rows, int64_t first, error *err)
{
    measuring *job = self;
    log_progress(job->logs, (double)first / job->rows, "measuring the data");
    return measure_rows(job->sums, rows, first, err);
}

/* Collective, and agrees on err. Fills in the statistics; see measure_start. */
static easgd_status measure_dataset(const comm *world, dataset *data, const schema *form, bool by_feature,
                                    error *err)
{
    measuring job = {.by_feature = by_feature,
                     .data_schema = form,
                     .logs = data->store->files.rules.logs,
                     .rows = (double)dataset_rows(data) / world->size};
    size_t most = MAX(256, MEASURED_BYTES / dataset_index_row_bytes(&data->store->files));
    batch origin = {0};
    if (!dataset_is_host_local(data))
        dataset_visit(data, 0, dataset_rows(data), 1, start_measuring, &job, err);
    else if (!dataset_sample(data, 1, &origin, err))
        start_measuring(&job, &origin, 0, err);
    if (!failed(err))
        dataset_visit(data, world->rank, world->size, most, keep_measuring, &job, err);
    return measure_finish(world, job.sums, &data->facts, err);
}

/* Collective, and agrees on err. */
static easgd_status centre_numbers(const comm *world, dataset *data, error *err)
{
    row_store *store = data->store;
    recoding plan = store->form.from_stored;
    store->form.from_stored = (recoding){0};
    measure_dataset(world, data, &store->files.rules.data_schema, true, err);
    store->form.from_stored = plan;
    if (!failed(err))
        row_form_centre(&store->form, &data->facts, err);
    statistics_free(&data->facts);
    return comm_agree(world, err);
}

/* Collective. Where hosts share the files, each would read and hold all rows, and work on a part of them. A
 * stream reads only that part, and is as fast if the files need neither parsing nor unpacking. */
static bool hosts_stream(const comm *world, const comm *host, const data_request *request,
                         const row_store *store, double bytes)
{
    const dataset_index *files = &store->files;
    if (host->size == world->size || store->hosts.local || request->use != USE_TRAINING ||
        request->options->has.memory)
        return false;
    int64_t most_ranks = host->size;
    comm_reduce(world, REDUCE_MAX, ELEMENT_I64, &most_ranks, 1);
    for (const source *from = files->sources; from < files->sources + files->source_count; from++)
        if (from->format->divisible || from->compressed || from->values.column_major)
            return false;
    return bytes > 2 * (double)files->span_bytes * (double)most_ranks;
}

static void prepare(const comm *world, const comm *host, const data_request *request, dataset *data,
                    error *err)
{
    row_store *store = data->store;
    budget limits = choose_budget(world, host, request);
    store->hosts = find_place(world, host, request);
    open_index(world, host, request, limits.rank, store, err);
    category_form wanted = request->options->legacy_reading ? CATEGORIES_AS_DENSE_INDICATORS
                           : request->coded                 ? CATEGORIES_AS_CODES
                                                            : CATEGORIES_AS_INDICATORS;
    if (!failed(err))
        row_form_choose(&store->files.rules.data_schema, request->known, wanted, request->paths->items[0],
                        &store->form, err);
    if (comm_agree(world, err))
        return;
    double bytes = (double)store->files.rows * (double)dataset_index_row_bytes(&store->files);
    bool resident = !hosts_stream(world, host, request, store, bytes) && bytes <= (double)limits.resident;
    handover plan = handover_plan(world, store, limits.resident, err);
    if (failed(err) || handover_load(world, host, &plan, resident, store, err))
        return;
    split(world, data, request, err);
    if (comm_agree(world, err))
        return;
    if (dataset_is_host_local(data))
        tell_hosts(world, data, request, resident);
    else
        tell_summary(data, request, resident);
    if (resident)
        dataset_index_release(&store->files);
    if (!gather_samples(world, data, err) && request->use == USE_TRAINING && store->form.needs_centres)
        centre_numbers(world, data, err);
    if (!failed(err) && request->use != USE_PREDICTION && request->use != USE_COPYING)
        measure_dataset(world, data, dataset_schema(data), request->use != USE_VALIDATION, err);
    if (!failed(err) && request->use <= USE_VALIDATION && dataset_schema(data)->layout.weighted &&
        data->facts.weight_mean == 0)
        fail(err, EASGD_ERR_INPUT, "%s: the weights are all zero in the rows that are left to use",
             request->paths->items[0]);
}

easgd_status dataset_open(const comm *world, const data_request *request, dataset **out, error *err)
{
    comm host = comm_split_host(world);
    dataset *data = allocate(1, sizeof *data, err);
    if (data)
        data->store = allocate(1, sizeof *data->store, err);
    if (!comm_agree(world, err) && data && data->store)
        prepare(world, &host, request, data, err);
    comm_free(&host);
    if (failed(err))
        dataset_close(data);
    *out = failed(err) ? NULL : data;
    return err->status;
}

void dataset_close_fold(dataset *data)
{
    while (data && data->samples)
        dataset_free_last_sample(data);
    free(data);
}

void dataset_fold(const comm *world, dataset *data, int folds, int fold, uint64_t seed, dataset **rest,
                  dataset **held, error *err)
{
    int64_t rows = dataset_rows(data) / folds, own = own_part(world, data, &rows);
    for (int side = 0; side < 2; side++) {
        row_subset subset = subset_split_again(&data->subset, own, seed, side);
        subset.turn = (uint64_t)fold;
        dataset *part = *(side ? held : rest) =
            new_side(data->store, subset, side ? rows : data->rows - rows, err);
        if (part)
            part->facts = data->facts;
        if (!comm_agree(world, err))
            dataset_gather_sample(world, part, GATHERED_ROWS, err);
    }
}

void dataset_close(dataset *data)
{
    if (!data)
        return;
    if (data->store) {
        row_form_free(&data->store->form);
        dataset_index_close(&data->store->files);
        host_memory_free(&data->store->resident.memory);
    }
    free(data->store);
    statistics_free(&data->facts);
    dataset_close_fold(data->held_out);
    dataset_close_fold(data->stopping);
    dataset_close_fold(data);
}

dataset *dataset_held_out(dataset *data) { return data->held_out; }
dataset *dataset_stopping(dataset *data) { return data->stopping; }
const schema *dataset_schema(const dataset *data) { return &data->store->form.delivered; }
const statistics *dataset_statistics(const dataset *data) { return &data->facts; }
int64_t dataset_rows(const dataset *data) { return data->rows; }
bool dataset_has_labels(const dataset *data) { return data->store->files.labelled; }
element_type dataset_type(const dataset *data)
{
    return recoding_type(&data->store->form.from_stored, data->store->files.type);
}
bool dataset_resident(const dataset *data) { return data->store->resident.memory.bytes; }
int64_t dataset_entries(const dataset *data) { return data->store->files.entries; }
