/* The last look, the summary and the final run file. */
#include "engine/finish.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/checkpoint.h"
#include "engine/ending.h"
#include "engine/ledger.h"
#include "engine/plan.h"
#include "engine/run_files.h"
#include "engine/scribe.h"
#include "engine/worker.h"
#include <math.h>
#include <string.h>

static const double CLEARLY_WORSE = 1.05;

void gather_center(run *r)
{
    bool holds = r->worker && r->worker->number == 0 && !r->window;
    if (r->window && r->world->rank == 0)
        striped_window_read(r->window, r->center);
    else if (holds && r->world->rank == 0)
        memcpy(r->center, worker_center(r->worker), vector_bytes(r));
    else if (holds)
        comm_send(r->world, 0, worker_center(r->worker), vector_bytes(r));
    else if (r->world->rank == 0)
        comm_receive(r->world, rank_of_worker(r, 0), r->center, vector_bytes(r));
}

static evaluation evaluate_together(run *r, bool whole, error *err)
{
    evaluation sums = {0};
    if (!r->goal->evaluate)
        return sums;
    comm_broadcast(r->world, 0, r->center, vector_bytes(r));
    evaluation_request request = {.whole = whole, .part = r->world->rank, .parts = r->world->size};
    r->goal->evaluate(r->goal->self, r->center, &request, &sums, err);
    comm_reduce(r->world, REDUCE_SUM, ELEMENT_F64, &sums, sizeof sums / sizeof(double));
    comm_agree(r->world, err);
    return sums;
}

ending look_together(run *r, bool whole, bool final, error *err)
{
    evaluation sums = evaluate_together(r, whole, err);
    struct {
        ending end;
        bool failed;
    } verdict = {END_NONE, false};
    if (r->ledger && !failed(err))
        verdict.end = ledger_look(r->ledger, &r->at, r->center, &sums, final, err);
    verdict.failed = failed(err);
    comm_broadcast(r->world, 0, &verdict, sizeof verdict);
    if (verdict.failed)
        comm_agree(r->world, err);
    return failed(err) ? ending_of_failure(err) : verdict.end;
}

static void adopt_kept_center(run *r)
{
    if (r->ledger)
        memcpy(r->center, r->ledger->kept, vector_bytes(r));
    comm_broadcast(r->world, 0, r->center, vector_bytes(r));
}

/* Collective. A center that is clearly worse than a constant has diverged if the run made it so, and
 * otherwise has only had too few steps. */
static ending judge_against_constant(run *r, ending end, error *err)
{
    double baseline = r->goal->baseline_loss, losses[2] = {0};
    if (!r->job->beats_constant || baseline <= 0)
        return end;
    if (r->ledger) {
        losses[0] = series_row(&r->ledger->center, 0)[CENTER_TRAIN_LOSS];
        losses[1] = r->ledger->memo[MEMO_KEPT_TRAIN_LOSS];
    }
    comm_broadcast(r->world, 0, losses, sizeof losses);
    if (losses[1] <= CLEARLY_WORSE * baseline)
        return end;
    if (losses[1] <= CLEARLY_WORSE * losses[0]) {
        log_note(r->job->logs,
                 "The model is still worse than a constant: loss %.4g against %.4g. Raise --epochs or "
                 "--steps and --resume, or start over at a higher --lr",
                 losses[1], baseline);
        return END_UNDERFIT;
    }
    fail(err, EASGD_ERR_DIVERGED,
         "diverged: the loss ended at %.4g, where a constant has %.4g; lower lr (%g)", losses[1], baseline,
         r->s.lr);
    return END_DIVERGED;
}

ending score_finished(run *r, ending end, error *err)
{
    bool last_counts = end == END_DONE || end == END_SETTLED,
         keeps_earlier = keeps_best(&r->s) || !last_counts;
    if (last_counts)
        look_together(r, !keeps_earlier, !keeps_earlier, err);
    if (keeps_earlier && !failed(err) && r->goal->evaluate) {
        if (r->ledger && r->goal->calibrate && (end == END_DONE || end == END_PATIENCE))
            r->goal->calibrate(r->goal->self, r->ledger->kept, err);
        adopt_kept_center(r);
        evaluation sums = evaluate_together(r, true, err);
        if (r->ledger && !failed(err))
            ledger_restate(r->ledger, &sums);
    }
    return failed(err) ? ending_of_failure(err) : judge_against_constant(r, end, err);
}

/* The first failure stays the run's; one here becomes it only if there was none. */
static void save_for_later(run *r, ending end, error *err)
{
    error trouble = {0}, ignored = {0};
    bool look = !failed(err) && end != END_UNDERFIT, look_first = !r->s.deterministic;
    bool final = !r->goal->evaluate; /* the workers' noisy losses are no ground for an older center */
    gather_center(r);
    if (look && look_first)
        look_together(r, false, final, &trouble);
    if (r->job->files && r->at.steps > 0 && !failed(&trouble))
        checkpoint_save(r, &trouble);
    if (r->scribe)
        scribe_is_idle(r->scribe, true, &trouble);
    if (comm_agree(r->world, &trouble) != EASGD_OK)
        fail(err, trouble.status, "%s", trouble.message);
    else if (look && !look_first)
        look_together(r, false, final, &ignored);
}

static double mean_tau(const ledger *book)
{
    double sum = 0;
    for (size_t i = 0; i < book->workers.count; i++)
        sum += series_row(&book->workers, i)[WORKER_TAU];
    return book->workers.count > 0 ? sum / (double)book->workers.count : 1;
}

static json_t *summarise(run *r, ending end)
{
    const standing *at = &r->at;
    bool exchanges = r->plan.method->exchange != NULL;
    if (exchanges)
        CHOOSE(&r->s, tau, llround(mean_tau(r->ledger)));
    json_t *summary = json_pack(
        "{s:s, s:s, s:s, s:s, s:i, s:I, s:I, s:o?, s:f, s:o?, s:o?, s:o?}", "status", endings[end].status,
        "reason", endings[end].reason, "method", r->plan.method->name, "transport", plan_transport(&r->plan),
        "workers", r->plan.workers, "steps", (json_int_t)at->steps, "samples", (json_int_t)at->samples,
        "epochs", r->goal->rows > 0 ? json_real((double)at->samples / (double)r->goal->rows) : NULL,
        "train_seconds", at->seconds, "samples_per_second",
        at->seconds > 0 ? json_real((double)at->samples / at->seconds) : NULL, "alpha",
        r->plan.method->default_alpha > 0 ? json_real(r->plan.alpha) : NULL, "tau",
        exchanges ? json_integer(r->s.tau) : NULL);
    json_object_update_new(summary, json_pack("{s:s*, s:f, s:i}", "center", r->plan.method->center, "lr",
                                              r->s.lr, "rollbacks", r->rollbacks));
    if (r->full_passes > 0)
        json_object_update_new(summary, json_pack("{s:I, s:o?}", "full_passes", (json_int_t)r->full_passes,
                                                  "optimality_gap", json_real(r->optimality_gap)));
    ledger_summarise(r->ledger, summary);
    return summary;
}

static void mark_failed(json_t *summary, const error *err)
{
    ending end = ending_of_failure(err);
    json_object_set_new(summary, "status", json_string(endings[end].status));
    json_object_set_new(summary, "reason", json_string(endings[end].reason));
    json_object_set_new(summary, "message", json_string(err->message));
}

static void hand_over_traces(run *r, outcome *out)
{
    if (!r->ledger)
        return;
    out->center = r->ledger->center;
    out->workers = r->ledger->workers;
    out->path = r->ledger->path.values;
    r->ledger->center.values = r->ledger->workers.values = r->ledger->path.values = NULL;
}

void finish_as_saved(run *r, outcome *out, error *err)
{
    out->summary = checkpoint_saved_summary(r, err);
    hand_over_traces(r, out);
}

void finish_run(run *r, ending end, outcome *out, error *err)
{
    if (endings[end].resumable && r->has_workers)
        save_for_later(r, end, err);
    adopt_kept_center(r);

    error trouble = {0};
    bool finished = !failed(err) && !endings[end].resumable;
    out->summary = r->ledger ? summarise(r, end) : NULL;
    if (comm_broadcast_json(r->world, 0, &out->summary, &trouble) == EASGD_OK && finished && r->job->conclude)
        r->job->conclude(r->goal->self, r->center, out->summary, &trouble);
    if (comm_agree(r->world, &trouble) != EASGD_OK)
        fail(err, trouble.status, "%s", trouble.message);
    if (failed(err))
        mark_failed(out->summary, err);
    if (r->scribe)
        scribe_finish(r, out->summary, err);
    if (comm_agree(r->world, err) != EASGD_OK)
        mark_failed(out->summary, err);
    else if (end == END_SIGNAL && r->job->files && r->at.steps > 0)
        fail(err, EASGD_STOPPED, "stopped by a signal and saved; go on with --resume");
    else if (end == END_SIGNAL)
        fail(err, EASGD_STOPPED, "stopped by a signal");
    else if (end == END_UNCONVERGED)
        fail(err, EASGD_ERR_DIVERGED, "did not converge in %lld steps and %lld full passes%s",
             (long long)r->at.steps, (long long)r->full_passes, r->job->files ? "; resume goes on" : "");
    hand_over_traces(r, out);
}
