/* What a checkpoint holds under /state: the center, the stopping rules' memory, and for each worker its
 * figures, its unfinished spans and its vectors. */
#include "engine/checkpoint.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/ending.h"
#include "engine/ledger.h"
#include "engine/run_files.h"
#include "engine/scribe.h"
#include "engine/stored.h"
#include "engine/worker.h"
#include <string.h>

enum { PATH_SIZE = 96, SPAN_FIELDS = 3, MOST_VECTORS = 8 };

static const char *worker_path(int number, const char *name, char out[PATH_SIZE])
{
    snprintf(out, PATH_SIZE, "/state/workers/%d/%s", number, name);
    return out;
}

/* The first `own` vectors are the worker's place among the others; the rest are its optimizer's. */
static const char *const vector_names[MOST_VECTORS] = {"parameters",  "anchor",      "velocity",
                                                       "optimizer_0", "optimizer_1", "optimizer_2",
                                                       "optimizer_3", "optimizer_4"};
enum { FIRST_OPTIMIZER_VECTOR = 3 };

/* NULL for a vector that the worker does not have. */
static void *vector_of(worker *w, size_t index)
{
    void *own[] = {w->side.x, w->side.anchor, w->side.velocity};
    if (index < FIRST_OPTIMIZER_VECTOR)
        return index <= w->run->plan.method->vectors ? own[index] : NULL;
    size_t count;
    char *state = optimizer_state(w->rule, &count);
    index -= FIRST_OPTIMIZER_VECTOR;
    return index < count ? state + index * vector_bytes(w->run) : NULL;
}

/* What travels ahead of a worker's spans and vectors. */
typedef struct manifest {
    double tally[TALLY_WIDTH];
    bool has[MOST_VECTORS];
    size_t spans;
} manifest;

/* Moves bytes between rank 0's `at_center` and `at_worker` of worker `number`; both ranks call it. */
static void carry(const run *r, int number, bool to_center, void *at_center, void *at_worker, size_t bytes)
{
    int rank = rank_of_worker(r, number), peer = r->world->rank == 0 ? rank : 0;
    void *mine = r->world->rank == 0 ? at_center : at_worker;
    if (rank == 0)
        memmove(to_center ? at_center : at_worker, to_center ? at_worker : at_center, bytes);
    else if (to_center == (r->world->rank == 0))
        comm_receive(r->world, peer, mine, bytes);
    else
        comm_send(r->world, peer, mine, bytes);
}

/* Runs on rank 0, which has `page` and a `buffer` of one vector, and on the worker's rank. */
static void save_worker(run *r, int number, archive *page, void *buffer, error *err)
{
    worker *w = r->worker;
    char path[PATH_SIZE];
    manifest list = {0};
    if (w) {
        optimizer_flush(w->rule, w->side.x);
        memcpy(list.tally, w->tally, sizeof list.tally);
        list.spans = w->held.count;
        for (size_t v = 0; v < MOST_VECTORS; v++)
            list.has[v] = vector_of(w, v) != NULL;
    }
    carry(r, number, true, &list, &list, sizeof list);
    span *spans = buffer ? allocate(list.spans, sizeof *spans, err) : NULL;
    for (size_t i = 0; i < list.spans; i++)
        carry(r, number, true, spans ? &spans[i] : &(span){0}, w ? &w->held.spans[i] : NULL, sizeof(span));
    if (buffer) {
        archive_put_array(page, worker_path(number, "tally", path), ELEMENT_F64, (shape){1, {TALLY_WIDTH}},
                          list.tally, NULL, err);
        archive_put_array(page, worker_path(number, "spans", path), ELEMENT_I64,
                          (shape){2, {list.spans, SPAN_FIELDS}}, spans, "first position, count, used", err);
    }
    free(spans);
    for (size_t v = 0; v < MOST_VECTORS; v++) {
        if (list.has[v])
            carry(r, number, true, buffer, w ? vector_of(w, v) : NULL, vector_bytes(r));
        if (list.has[v] && buffer)
            stored_put_vector(page, worker_path(number, vector_names[v], path), r->goal, buffer, err);
    }
}

/* What must be the same for the saved workers to carry on exactly where they were. */
static json_t *line_up(const run *r)
{
    return json_pack("{s:i, s:s?, s:s, s:I, s:b}", "workers", r->plan.workers, "center",
                     r->plan.method->center, "method", r->plan.method->name, "batch",
                     (json_int_t)r->plan.batch, "lockstep", r->plan.lockstep);
}

void checkpoint_save(run *r, error *err)
{
    double began = clock_seconds();
    bool writes = r->world->rank == 0;
    void *buffer = writes ? allocate(1, vector_bytes(r), err) : NULL;
    /* In lockstep, a worker that is behind in the dealing takes what is already its own. */
    while (r->worker && r->plan.lockstep && r->worker->held.dealt < r->at.dealt && !failed(err))
        hand_deal_round(&r->worker->held, r, r->worker->number, err);
    if (comm_agree(r->world, err) != EASGD_OK) {
        free(buffer);
        return;
    }
    archive *page = writes ? scribe_compose(r, "stopped", NULL, err) : NULL;
    for (int number = 0; number < r->plan.workers; number++)
        if (writes || number == r->worker->number)
            save_worker(r, number, page, buffer, err);
    free(buffer);
    if (!writes)
        return;
    stored_put_attributes(page, "/state",
                          json_pack("{s:o, s:I, s:I, s:I}", "line_up", line_up(r), "dealt",
                                    (json_int_t)r->at.dealt, "rounds", (json_int_t)r->at.rounds, "origin",
                                    (json_int_t)r->at.origin),
                          err);
    stored_put_vector(page, "/state/center", r->goal, r->center, err);
    archive_put_array(page, "/state/memo", ELEMENT_F64, (shape){1, {MEMO_WIDTH}}, r->ledger->memo, NULL, err);
    scribe_write(r->scribe, page, true, began, err);
}

static int64_t whole(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void refuse_difference(const char *what, json_t *now, json_t *saved, error *err)
{
    if (json_equal(now, saved))
        return;
    char *texts[] = {json_dumps(now, JSON_ENCODE_ANY), json_dumps(saved, JSON_ENCODE_ANY)};
    fail(err, EASGD_ERR_INPUT,
         "cannot resume: the data or the model has changed: %s is %.200s, but the saved run has %.200s", what,
         texts[0] ? texts[0] : "none", texts[1] ? texts[1] : "none");
    free(texts[0]);
    free(texts[1]);
}

static void check_identity(const run *r, json_t *resume, error *err)
{
    const char *name;
    json_t *value, *count = json_integer((json_int_t)stored_size(r->goal));
    json_object_foreach (r->goal->identity, name, value)
        refuse_difference(name, value, json_object_get(json_object_get(resume, "identity"), name), err);
    refuse_difference("the number of parameters", count, json_object_get(resume, "parameters"), err);
    json_decref(count);
}

static void get_figures(archive *saved, const char *path, double *out, size_t count, error *err)
{
    shape extent;
    double *values = archive_get_array(saved, path, ELEMENT_F64, &extent, err);
    if (values && extent.rank == 1)
        memcpy(out, values, MIN(count, extent.sizes[0]) * sizeof *out);
    free(values);
}

static void restore_traces(run *r, archive *saved, error *err)
{
    ledger *book = r->ledger;
    archive_get_series(saved, "/center", &book->center, err);
    archive_get_series(saved, "/workers", &book->workers, err);
    if (!r->s.trace_parameters || failed(err))
        return;
    shape extent;
    book->path.values = archive_get_array(saved, "/center/parameters", ELEMENT_F64, &extent, err);
    book->path.count = book->path.capacity = extent.sizes[0];
    if (extent.sizes[0] != book->center.count || extent.sizes[1] != book->path.width)
        fail(err, EASGD_ERR_INPUT, "cannot resume: /center/parameters does not match the trace");
}

/* A file that was published in mid-run has no summary, and its model is that of the last look. */
static void stand_at_last_look(run *r)
{
    const series *trace = &r->ledger->center;
    const double *last = series_row(trace, trace->count - 1), *kept = last;
    for (size_t i = 0; r->s.has.patience && i < trace->count; i++)
        if (series_row(trace, i)[CENTER_VALIDATION_LOSS] < kept[CENTER_VALIDATION_LOSS])
            kept = series_row(trace, i);
    r->at.dealt = r->at.samples = r->at.origin = (int64_t)last[CENTER_SAMPLES];
    r->at.steps = (int64_t)last[CENTER_STEPS];
    r->at.seconds = last[CENTER_SECONDS];
    r->ledger->memo[MEMO_KEPT_TRAIN_LOSS] = kept[CENTER_TRAIN_LOSS];
    r->ledger->memo[MEMO_KEPT_VALIDATION_LOSS] = kept[CENTER_VALIDATION_LOSS];
    r->ledger->memo[MEMO_KEPT_VALIDATION_ACCURACY] = kept[CENTER_VALIDATION_ACCURACY];
}

/* A run file has no memory of the stopping rules, but its model is the one for patience to beat. */
static void recall_from_run_file(run *r, json_t *summary)
{
    double *memo = r->ledger->memo;
    if (json_object_size(summary) == 0 && r->ledger->center.count > 0)
        stand_at_last_look(r);
    memo[MEMO_BEST_LOSS] = memo[MEMO_KEPT_VALIDATION_LOSS];
    memo[MEMO_BEST_SAMPLES] = (double)r->at.samples;
}

static ending restore_on_rank_0(run *r, error *err)
{
    const run_files *files = r->job->files;
    json_t *resume = archive_get_attributes(files->saved, "/resume", err);
    json_t *state = archive_get_attributes(files->saved, "/state", err), *now = line_up(r);
    json_t *summary = archive_get_attributes(files->saved, "/summary", err);
    check_identity(r, resume, err);
    if (files->kind >= SAVED_CENTER) {
        int64_t samples = whole(resume, "samples");
        r->at = (standing){.dealt = samples,
                           .samples = samples,
                           .steps = whole(resume, "steps"),
                           .origin = samples,
                           .seconds = json_number_value(json_object_get(resume, "seconds"))};
        restore_traces(r, files->saved, err);
        stored_get_vector(files->saved, "/model/parameters", r->goal, r->ledger->kept, err);
        memcpy(r->center, r->ledger->kept, vector_bytes(r));
        ledger_recall(r->ledger, summary);
    }
    if (files->kind == SAVED_CENTER && !failed(err))
        recall_from_run_file(r, summary);
    if (files->kind == SAVED_STATE) {
        r->at.dealt = whole(state, "dealt");
        if (json_equal(now, json_object_get(state, "line_up"))) {
            r->at.rounds = whole(state, "rounds");
            r->at.origin = whole(state, "origin");
        }
        stored_get_vector(files->saved, "/state/center", r->goal, r->center, err);
        get_figures(files->saved, "/state/memo", r->ledger->memo, MEMO_WIDTH, err);
    }
    ending end = ending_named(json_string_value(json_object_get(summary, "reason")));
    json_decref(resume);
    json_decref(state);
    json_decref(now);
    json_decref(summary);
    if (!files->finished || files->extended)
        return END_NONE;
    return end == END_NONE ? END_DONE : end;
}

json_t *checkpoint_saved_summary(const run *r, error *err)
{
    const run_files *files = r->job->files;
    json_t *summary = NULL;
    if (r->world->rank == 0 && failed(&files->change)) {
        fail(err, files->change.status, "%s", files->change.message);
    } else if (r->world->rank == 0) {
        summary = archive_get_attributes(files->saved, "/summary", err);
        /* A file leaves out what is null. */
        json_object_update_missing_new(summary, json_pack("{sn sn sn sn sn sn sn}", "epochs",
                                                          "samples_per_second", "alpha", "tau", "train_loss",
                                                          "validation_loss", "validation_accuracy"));
        log_note(r->job->logs, "%s is already finished, and is left as it is", files->path);
    }
    comm_broadcast_json(r->world, 0, &summary, err);
    return summary;
}

ending checkpoint_restore_run(run *r, error *err)
{
    ending end = r->world->rank == 0 ? restore_on_rank_0(r, err) : END_NONE;
    comm_agree(r->world, err);
    comm_broadcast(r->world, 0, &end, sizeof end);
    comm_broadcast(r->world, 0, &r->at, sizeof r->at);
    return end;
}

/* The unfinished spans of every saved worker that falls to worker `number`. */
static void gather_spans(const run *r, int number, int saved_workers, hand *out, error *err)
{
    for (int from = number; from < saved_workers && !failed(err); from += r->plan.workers) {
        char path[PATH_SIZE];
        shape extent;
        span *spans = archive_get_array(r->job->files->saved, worker_path(from, "spans", path), ELEMENT_I64,
                                        &extent, err);
        for (size_t i = 0; extent.sizes[1] == SPAN_FIELDS && i < extent.sizes[0]; i++)
            hand_add(out, spans[i], err);
        free(spans);
    }
}

/* Runs on rank 0, which has the `buffer`, and on the worker's rank. In another line-up a worker starts from
 * the center, with the optimizer state of one of the saved workers. */
static void restore_worker(run *r, int number, int saved_workers, bool same_line_up, void *buffer, error *err)
{
    worker *w = r->worker;
    archive *saved = r->job->files->saved;
    char path[PATH_SIZE];
    manifest list = {0};
    hand found = {0};
    if (buffer) {
        double tally[TALLY_WIDTH] = {0};
        get_figures(saved, worker_path(number % saved_workers, "tally", path), tally, TALLY_WIDTH, err);
        memcpy(list.tally, tally, number < saved_workers ? sizeof tally : 0);
        list.tally[TALLY_UPDATES] = tally[TALLY_UPDATES];
        list.tally[TALLY_UNSHARED] *= same_line_up;
        gather_spans(r, number, saved_workers, &found, err);
        list.spans = found.count;
        for (size_t v = same_line_up ? 0 : FIRST_OPTIMIZER_VECTOR; v < MOST_VECTORS; v++)
            list.has[v] = archive_has(saved, worker_path(number % saved_workers, vector_names[v], path));
    }
    carry(r, number, false, &list, &list, sizeof list);
    for (size_t i = 0; i < list.spans; i++) {
        span work = buffer ? found.spans[i] : (span){0};
        carry(r, number, false, &work, &work, sizeof work);
        if (w)
            hand_add(&w->held, work, err);
    }
    free(found.spans);
    for (size_t v = 0; v < MOST_VECTORS; v++) {
        if (list.has[v] && buffer)
            stored_get_vector(saved, worker_path(number % saved_workers, vector_names[v], path), r->goal,
                              buffer, err);
        if (list.has[v])
            carry(r, number, false, buffer, w ? vector_of(w, v) : NULL, vector_bytes(r));
    }
    if (w)
        memcpy(w->tally, list.tally, sizeof w->tally);
}

void checkpoint_restore_workers(run *r, error *err)
{
    bool reads = r->world->rank == 0;
    void *buffer = reads ? allocate(1, vector_bytes(r), err) : NULL;
    json_t *state = reads ? archive_get_attributes(r->job->files->saved, "/state", err) : NULL,
           *now = line_up(r);
    json_t *saved = json_object_get(state, "line_up");
    if (comm_agree(r->world, err) == EASGD_OK)
        for (int number = 0; number < r->plan.workers; number++)
            if (reads || number == r->worker->number)
                restore_worker(r, number, (int)MAX(whole(saved, "workers"), 1), json_equal(saved, now),
                               buffer, err);
    comm_agree(r->world, err);
    json_decref(state);
    json_decref(now);
    free(buffer);
}
