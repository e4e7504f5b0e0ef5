/* /state/workers of a checkpoint. */
#include "engine/worker_checkpoint.h"

#include "base/memory.h"
#include "engine/stored.h"
#include <string.h>

enum { PATH_SIZE = 96, SPAN_FIELDS = 3, COUNTS = sizeof(worker_counts) / sizeof(double) };

/* The worker's place among the others, and then its optimizer's vectors. */
static const char *const vector_names[] = {"parameters",  "anchor",      "velocity",    "optimizer_0",
                                           "optimizer_1", "optimizer_2", "optimizer_3", "optimizer_4"};
enum { FIRST_OPTIMIZER_VECTOR = 3, VECTORS = COUNT_OF(vector_names) };

/* What travels ahead of a worker's spans and vectors. */
typedef struct worker_manifest {
    worker_counts counts;
    bool has[VECTORS];
    size_t spans;
} worker_manifest;

/* Between rank 0 and the rank of one worker; both have one. */
typedef struct state_transfer {
    const comm *world;
    const objective *problem;
    worker *own;
    archive *file;
    void *buffer; /* one vector, on rank 0 */
    int number;
    bool saving;
} state_transfer;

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

static void carry(const state_transfer *job, void *at_rank_0, void *at_worker, size_t bytes)
{
    bool on_rank_0 = job->world->rank == 0;
    int peer = on_rank_0 ? job->number + 1 : 0;
    void *mine = on_rank_0 ? at_rank_0 : at_worker;
    if (job->world->size == 1)
        memmove(job->saving ? at_rank_0 : at_worker, job->saving ? at_worker : at_rank_0, bytes);
    else if (job->saving == on_rank_0)
        comm_receive(job->world, peer, mine, bytes);
    else
        comm_send(job->world, peer, mine, bytes);
}

/* `number` is of the worker in the file. */
static void carry_vectors(const state_transfer *job, const worker_manifest *list, int number, error *err)
{
    char path[PATH_SIZE];
    for (size_t v = 0; v < VECTORS; v++) {
        if (!list->has[v])
            continue;
        worker_path(number, vector_names[v], path);
        if (job->buffer && !job->saving)
            stored_get_vector(job->file, path, job->problem, job->buffer, err);
        carry(job, job->buffer, job->own ? vector_of(job->own, v) : NULL,
              job->problem->size * element_size(job->problem->type));
        if (job->buffer && job->saving)
            stored_put_vector(job->file, path, job->problem, job->buffer, err);
    }
}

static void save_worker(const state_transfer *job, error *err)
{
    worker *own = job->own;
    char path[PATH_SIZE];
    worker_manifest list = {0};
    if (own) {
        optimizer_flush(own->optimizer, own->state.x);
        list = (worker_manifest){.counts = own->stats.counts, .spans = own->sampler->queue.count};
        for (size_t v = 0; v < VECTORS; v++)
            list.has[v] = vector_of(own, v) != NULL;
    }
    carry(job, &list, &list, sizeof list);
    span *spans = job->buffer ? allocate(list.spans, sizeof *spans, err) : NULL;
    for (size_t i = 0; i < list.spans; i++)
        carry(job, spans ? &spans[i] : &(span){0}, own ? &own->sampler->queue.spans[i] : NULL, sizeof(span));
    if (job->buffer) {
        archive_put_array(job->file, worker_path(job->number, "tally", path), ELEMENT_F64,
                          (shape){1, {COUNTS}}, &list.counts, NULL, err);
        archive_put_array(job->file, worker_path(job->number, "spans", path), ELEMENT_I64,
                          (shape){2, {list.spans, SPAN_FIELDS}}, spans, "first position, count, used", err);
    }
    free(spans);
    carry_vectors(job, &list, job->number, err);
}

/* The unfinished spans of every saved worker that falls to this one. */
static void gather_spans(const state_transfer *job, int saved, work_queue *out, error *err)
{
    for (int from = job->number; from < saved && !failed(err); from += workers_among(job->world->size)) {
        char path[PATH_SIZE];
        shape extent;
        span *spans =
            archive_get_array(job->file, worker_path(from, "spans", path), ELEMENT_I64, &extent, err);
        for (size_t i = 0; extent.sizes[1] == SPAN_FIELDS && i < extent.sizes[0]; i++)
            work_queue_add(out, spans[i], err);
        free(spans);
    }
}

static void restore_worker(const state_transfer *job, int saved, bool same, error *err)
{
    char path[PATH_SIZE];
    worker_manifest list = {0};
    work_queue found = {0};
    int source = job->number % saved;
    if (job->buffer) {
        stored_get_figures(job->file, worker_path(source, "tally", path), &list.counts, COUNTS, err);
        if (job->number >= saved)
            list.counts = (worker_counts){.updates = list.counts.updates};
        list.counts.unshared *= same;
        gather_spans(job, saved, &found, err);
        list.spans = found.count;
        for (size_t v = same ? 0 : FIRST_OPTIMIZER_VECTOR; v < VECTORS; v++)
            list.has[v] = archive_has(job->file, worker_path(source, vector_names[v], path));
    }
    carry(job, &list, &list, sizeof list);
    for (size_t i = 0; i < list.spans; i++) {
        span work = job->buffer ? found.spans[i] : (span){0};
        carry(job, &work, &work, sizeof work);
        if (job->own)
            work_queue_add(&job->own->sampler->queue, work, err);
    }
    free(found.spans);
    carry_vectors(job, &list, source, err);
    if (job->own)
        job->own->stats.counts = list.counts;
}

static void transfer_all(state_transfer job, int saved, bool same, error *err)
{
    job.buffer =
        job.world->rank == 0 ? allocate(job.problem->size, element_size(job.problem->type), err) : NULL;
    bool ready = comm_agree(job.world, err) == EASGD_OK;
    for (; ready && job.number < workers_among(job.world->size); job.number++) {
        if (!job.buffer && job.number != job.own->number)
            continue;
        if (job.saving)
            save_worker(&job, err);
        else
            restore_worker(&job, saved, same, err);
    }
    free(job.buffer);
}

void workers_save(const comm *world, const objective *problem, worker *own, archive *out, error *err)
{
    transfer_all((state_transfer){world, problem, own, out, .saving = true}, 0, false, err);
}

void workers_restore(const comm *world, const objective *problem, worker *own, archive *from, int saved,
                     bool same, error *err)
{
    transfer_all((state_transfer){world, problem, own, from, .saving = false}, saved, same, err);
    comm_agree(world, err);
}
