/* /state/workers of a checkpoint, and what its parts hold. */
#include "engine/worker_checkpoint.h"

#include "base/memory.h"
#include "engine/stored.h"

enum { PATH_SIZE = 96, SPAN_FIELDS = 3, COUNTS = sizeof(worker_counts) / sizeof(double) };

/* The worker's place among the others, and then its optimizer's vectors. */
static const char *const vector_names[] = {"parameters",  "anchor",      "velocity",    "optimizer_0",
                                           "optimizer_1", "optimizer_2", "optimizer_3", "optimizer_4"};
static const char FACTORS_NAME[] = "optimizer_factors", CALLER_STATE_NAME[] = "caller_state";
enum { VELOCITY = 2, FIRST_OPTIMIZER_VECTOR, VECTORS = COUNT_OF(vector_names) };

/* What travels between rank 0 and a worker, ahead of the spans. */
typedef struct worker_manifest {
    int number;
    worker_counts counts;
    size_t spans;
    bool has_part;
    int source; /* in a resume: the saved worker whose vectors it takes */
} worker_manifest;

typedef struct worker_entry {
    worker_manifest manifest;
    work_queue queue;
} worker_entry;

/* What every rank knows of the checkpoint that is resumed. */
typedef struct resumed_checkpoint {
    part_set parts; /* 0 in format 1, where rank 0's file has the vectors too */
    int workers;
    size_t first_vector; /* to be restored */
} resumed_checkpoint;

static const char *worker_path(int number, const char *name, char out[PATH_SIZE])
{
    snprintf(out, PATH_SIZE, "/state/workers/%d/%s", number, name);
    return out;
}

/* NULL for a vector that the worker does not have. */
static void *vector_of(worker *own, size_t index)
{
    void *exchanged[] = {own->state.x, own->state.anchor, own->state.velocity};
    if (index < FIRST_OPTIMIZER_VECTOR)
        return index <= own->config->method->vectors ? exchanged[index] : NULL;
    size_t count;
    char *state = optimizer_state(own->optimizer, &count);
    index -= FIRST_OPTIMIZER_VECTOR;
    return index < count ? state + index * own->config->bytes : NULL;
}

/* The spans go one by one, so that a receiver that is short of memory can still take them all. */
static void send_entry(const comm *world, int to, worker_manifest manifest, const work_queue *queue)
{
    manifest.spans = queue->count;
    comm_send(world, to, &manifest, sizeof manifest);
    for (size_t i = 0; i < queue->count; i++)
        comm_send(world, to, &queue->spans[i], sizeof(span));
}

static worker_manifest receive_entry(const comm *world, int from, work_queue *queue, error *err)
{
    worker_manifest manifest;
    comm_receive(world, from, &manifest, sizeof manifest);
    for (size_t i = 0; i < manifest.spans; i++) {
        span work;
        comm_receive(world, from, &work, sizeof work);
        work_queue_add(queue, work, err);
    }
    return manifest;
}

/* A part that cannot be written is only missing, which rank 0 finds and says. */
static void write_part(worker *own, runfile *file, part_set set, const void *caller_state,
                       size_t caller_bytes)
{
    error trouble = {0};
    archive *part = runfile_begin_part(file, set, own->number, &trouble);
    for (size_t v = 0; v < VECTORS; v++)
        if (vector_of(own, v))
            stored_put_vector(part, vector_names[v], own->problem, vector_of(own, v), &trouble);
    size_t count;
    const void *factors = optimizer_factors(own->optimizer, &count);
    if (count > 0)
        archive_put_array(part, FACTORS_NAME, own->config->type, (shape){1, {count}}, factors, NULL,
                          &trouble);
    if (caller_bytes > 0)
        archive_put_array(part, CALLER_STATE_NAME, ELEMENT_U8, (shape){1, {caller_bytes}}, caller_state, NULL,
                          &trouble);
    if (own->center->operations->save)
        own->center->operations->save(own->center, own->problem, part, &trouble);
    runfile_write_part(file, part, &trouble);
}

static void put_entry(archive *out, const worker_manifest *manifest, const work_queue *queue, error *err)
{
    char path[PATH_SIZE];
    archive_put_array(out, worker_path(manifest->number, "tally", path), ELEMENT_F64, (shape){1, {COUNTS}},
                      &manifest->counts, NULL, err);
    archive_put_array(out, worker_path(manifest->number, "spans", path), ELEMENT_I64,
                      (shape){2, {queue->count, SPAN_FIELDS}}, queue->spans, "first position, count, used",
                      err);
}

/* On rank 0. All workers are heard before anything is stored, since they wait until then. */
static archive *compose_with_workers(const comm *present, const worker *own, const worker_manifest *mine,
                                     part_set set, const run_source *source, const progress *at, error *err)
{
    worker_entry *entries = allocate((size_t)present->size, sizeof *entries, err), spare = {0};
    int parts = mine->has_part;
    for (int rank = 1; rank < present->size; rank++) {
        worker_entry *entry = entries ? &entries[rank] : &spare;
        entry->manifest = receive_entry(present, rank, &entry->queue, err);
        parts += entry->manifest.has_part;
    }
    runfile_begin_checkpoint(source->file, set, parts);
    archive *out = run_archive_compose(source, at, "stopped", NULL, err);
    if (own)
        put_entry(out, mine, &own->sampler->queue, err);
    for (int rank = 1; entries && rank < present->size; rank++) {
        put_entry(out, &entries[rank].manifest, &entries[rank].queue, err);
        free(entries[rank].queue.spans);
    }
    free(spare.queue.spans);
    free(entries);
    return out;
}

archive *workers_save(const comm *present, worker *own, const run_source *source, const progress *at,
                      error *err)
{
    part_set set = part_set_new();
    worker_manifest mine = {0};
    const void *caller_state = NULL;
    size_t caller_bytes = 0;
    if (present->rank == 0) /* the last checkpoint, once committed, removes all parts that it does not know */
        runfile_wait(source->file, err);
    comm_broadcast(present, 0, &set, sizeof set);
    if (own) {
        optimizer_flush(own->optimizer, own->state.x);
        mine =
            (worker_manifest){own->number, own->stats.counts, .has_part = runfile_sees_folder(source->file)};
    }
    if (own && mine.has_part && own->problem->caller.save_state) {
        error trouble = {0};
        caller_state = own->problem->caller.save_state(own->problem->caller.self, &caller_bytes, &trouble);
        mine.has_part = !failed(&trouble);
        if (failed(&trouble))
            fail(err, trouble.status, "%s", trouble.message);
    }
    if (own && present->rank > 0)
        send_entry(present, 0, mine, &own->sampler->queue);
    if (own && mine.has_part)
        write_part(own, source->file, set, caller_state, caller_bytes);
    return present->rank == 0 ? compose_with_workers(present, own, &mine, set, source, at, err) : NULL;
}

/* The counts of a worker, and the unfinished spans of every saved worker that falls to it. */
static worker_manifest read_entry(archive *file, const resumed_checkpoint *from, int number, int workers,
                                  work_queue *queue, error *err)
{
    char path[PATH_SIZE];
    worker_manifest found = {number, .source = number % from->workers};
    if (archive_has(file, worker_path(found.source, "tally", path)))
        stored_get_figures(file, path, &found.counts, COUNTS, err);
    if (number >= from->workers)
        found.counts = (worker_counts){.updates = found.counts.updates};
    found.counts.unshared *= from->first_vector == 0;
    for (int saved = number; saved < from->workers && !failed(err); saved += workers) {
        if (!archive_has(file, worker_path(saved, "spans", path)))
            continue;
        shape extent;
        span *spans = archive_get_array(file, path, ELEMENT_I64, &extent, err);
        for (size_t i = 0; extent.sizes[1] == SPAN_FIELDS && i < extent.sizes[0]; i++)
            work_queue_add(queue, spans[i], err);
        free(spans);
    }
    return found;
}

/* Returns this rank's manifest, and fills its worker's queue. */
static worker_manifest distribute_entries(const comm *world, worker *own, archive *file,
                                          const resumed_checkpoint *from, error *err)
{
    int workers = workers_among(world->size);
    if (world->rank > 0) {
        comm_send(world, 0, &own->number, sizeof own->number);
        return receive_entry(world, 0, &own->sampler->queue, err);
    }
    for (int rank = 1, number; rank < world->size; rank++) {
        work_queue queue = {0};
        comm_receive(world, rank, &number, sizeof number);
        worker_manifest found = read_entry(file, from, number, workers, &queue, err);
        send_entry(world, rank, found, &queue);
        free(queue.spans);
    }
    return own ? read_entry(file, from, own->number, workers, &own->sampler->queue, err)
               : (worker_manifest){0};
}

/* Format 1: rank 0 reads each vector that a worker asks for. `file` is NULL on the other ranks. */
static void distribute_vectors(const comm *world, const objective *problem, worker *own, archive *file,
                               const resumed_checkpoint *from, int source, error *err)
{
    char path[PATH_SIZE];
    size_t bytes = problem->size * element_size(problem->type);
    void *buffer = own ? NULL : allocate(1, bytes, err);
    bool ready = comm_agree(world, err) == EASGD_OK;
    for (size_t v = from->first_vector; ready && v < VECTORS; v++) {
        void *vector = own ? vector_of(own, v) : NULL;
        int wanted = vector ? source : -1;
        if (world->rank > 0)
            comm_send(world, 0, &wanted, sizeof wanted);
        if (vector && world->rank > 0)
            comm_receive(world, 0, vector, bytes);
        else if (vector)
            stored_get_vector(file, worker_path(source, vector_names[v], path), problem, vector, err);
        for (int rank = 1; !own && rank < world->size; rank++) {
            comm_receive(world, rank, &wanted, sizeof wanted);
            if (wanted < 0)
                continue;
            stored_get_vector(file, worker_path(wanted, vector_names[v], path), problem, buffer, err);
            comm_send(world, rank, buffer, bytes);
        }
    }
    free(buffer);
}

static void read_caller_state(const caller_hooks *caller, archive *part, error *err)
{
    if (!caller->restore_state || !archive_has(part, CALLER_STATE_NAME))
        return;
    shape extent;
    void *state = archive_get_array(part, CALLER_STATE_NAME, ELEMENT_U8, &extent, err);
    if (state)
        caller->restore_state(caller->self, state, extent.sizes[0], err);
    free(state);
}

static void read_part(worker *own, archive *part, const resumed_checkpoint *from, error *err)
{
    for (size_t v = from->first_vector; v < VECTORS; v++)
        if (vector_of(own, v) && archive_has(part, vector_names[v]))
            stored_get_vector(part, vector_names[v], own->problem, vector_of(own, v), err);
    size_t count;
    void *factors = optimizer_factors(own->optimizer, &count);
    if (count > 0)
        stored_get_values(part, FACTORS_NAME, own->config->type, count, factors, err);
    read_caller_state(&own->problem->caller, part, err);
}

/* Collective among the workers. Their copies of the center stay equal only if those of its velocity are. */
static void share_velocity(worker *own, bool restored)
{
    const comm *team = own->state.team;
    int64_t holder = restored ? team->rank : team->size;
    comm_reduce(team, REDUCE_MIN, ELEMENT_I64, &holder, 1);
    if (holder < team->size)
        comm_broadcast(team, (int)holder, own->state.velocity, own->config->bytes);
}

static void note_missing_parts(const logger *logs, int64_t count, int64_t first)
{
    if (count == 1)
        log_note(
            logs,
            "Worker %lld's part of the checkpoint is missing or damaged: it starts from the center, with "
            "a new optimizer state",
            (long long)first);
    else
        log_note(logs,
                 "The checkpoint's parts for worker %lld and %lld more are missing or damaged: they start "
                 "from the center, with a new optimizer state",
                 (long long)first, (long long)count - 1);
}

/* `part` is NULL if it is missing or damaged. */
static void read_parts(const comm *world, worker *own, archive *part, const resumed_checkpoint *from,
                       const logger *logs, error *err)
{
    int64_t missing = 0, first = INT64_MAX;
    if (own && part) {
        read_part(own, part, from, err);
    } else if (own) {
        worker_counts *counts = &own->stats.counts;
        counts->discarded += counts->unshared;
        counts->updates = counts->unshared = 0;
        missing = 1;
        first = own->number;
    }
    bool restored = !missing;
    comm_reduce(world, REDUCE_SUM, ELEMENT_I64, &missing, 1);
    if (missing == 0)
        return;
    comm_reduce(world, REDUCE_MIN, ELEMENT_I64, &first, 1);
    if (world->rank == 0)
        note_missing_parts(logs, missing, first);
    if (own && from->first_vector <= VELOCITY && vector_of(own, VELOCITY))
        share_velocity(own, restored);
}

void workers_restore(center *shared, const objective *problem, worker *own, const runfile *file, int saved,
                     bool same, const logger *logs, error *err)
{
    const comm *world = shared->world;
    archive *content = runfile_saved(file);
    resumed_checkpoint from = {world->rank == 0 ? part_set_of(content) : 0, saved,
                               same ? 0 : FIRST_OPTIMIZER_VECTOR};
    comm_broadcast(world, 0, &from, sizeof from);
    worker_manifest mine = distribute_entries(world, own, content, &from, err);
    if (own)
        own->stats.counts = mine.counts;
    archive *part = own && from.parts ? runfile_open_part(file, from.parts, mine.source) : NULL;
    if (from.parts)
        read_parts(world, own, part, &from, logs, err);
    else
        distribute_vectors(world, problem, own, content, &from, mine.source, err);
    if (shared->operations->restore)
        shared->operations->restore(shared, problem, from.first_vector == 0 ? part : NULL, err);
    archive_close(part);
    comm_agree(world, err);
}
