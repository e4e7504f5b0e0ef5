/* What follows a run's last step: refinement, the last scores, a rollback, and the last run file. */
#include "engine/session_state.h"

#include "base/stop.h"
#include "engine/refinement.h"
#include <math.h>
#include <string.h>

static const double LONGEST_PAUSE_GAP =
    0.1; /* seconds between looks at signals and the clock, in refinement */

/* The clock ends no refinement before it has had the passes to gain something, so that resumes add up. */
enum { FEWEST_PASSES = 8 };

static const double CLEARLY_WORSE = 1.05; /* times a loss */

enum { MOST_ROLLBACKS = 8 };
static const double LEARNING_RATE_CUT = 4;

/* Returns the reason that interrupts it, or stop_completed. */
static const stop_reason *refine(session *run, refinement *job, error *err)
{
    for (double began = clock_seconds();
         refinement_run(job, fmin(clock_seconds() - began, LONGEST_PAUSE_GAP), err);) {
        int64_t signalled = stop_requested();
        comm_reduce(run->world, REDUCE_MAX, ELEMENT_I64, &signalled, 1);
        const stop_reason *reason = coordinator_interruption(&run->coordinator, signalled);
        sync_orders next = {
            .reason = signalled || job->status.passes >= FEWEST_PASSES ? stop_reason_number(reason) : 0,
            .save = is_rank_0(run) && coordinator_checkpoint_due(&run->coordinator, err)};
        comm_broadcast(run->world, 0, &next, sizeof next);
        run->at.seconds = clock_seconds() - run->clock_origin;
        log_progress(run->setup.logs, 1, "refining: pass %lld  objective %.6g", (long long)job->status.passes,
                     job->status.value * job->full->unit);
        /* A deterministic run keeps the center of its last step, and so repeats all of the refinement. */
        if (comm_agree(run->world, err) == EASGD_OK && (next.save || next.reason) &&
            !run->config.deterministic) {
            refinement_best(job, run->x);
            session_restart(run, err);
        }
        if (!failed(err) && next.reason)
            return stop_reason_of(next.reason);
        if (!failed(err) && next.save)
            session_checkpoint(run, err);
    }
    if (!failed(err))
        refinement_best(job, run->x);
    return failed(err) ? &stop_error : &stop_completed;
}

/* Refines the center, and lets the caller review it. Returns NULL if the workers have begun a longer run. */
static const stop_reason *converge(session *run, error *err)
{
    const full_objective *full = run->setup.problem->full;
    const stop_reason *reason = &stop_completed;
    review_verdict verdict = {REVIEW_GIVE_UP, 1};
    if (run->setup.review && run->members.is_subset) /* it would wait for every rank */
        return &stop_not_converged;
    session_share_center(run);
    int64_t passes = full->allow_passes(full->self, run->x, run->at.steps, err);
    run->refined_loss = NAN;
    if (passes > 0 && !failed(err)) {
        refinement job;
        reason = refinement_start(run->world, full, run->x, passes, &job, err) ? &stop_error
                                                                               : refine(run, &job, err);
        run->full_passes += job.status.passes;
        run->optimality_gap = job.status.gap * full->unit;
        run->refined_loss = job.status.value * full->unit;
        if (job.status.state == LBFGS_CONVERGED || (!run->setup.review && refinement_is_close(&job)))
            verdict.action = REVIEW_CONVERGED;
        refinement_free(&job);
    }
    run->at.seconds = clock_seconds() - run->clock_origin;
    if (reason != &stop_completed || verdict.action == REVIEW_CONVERGED)
        return reason;
    session_share_center(run);
    if (run->setup.review && !failed(err))
        verdict = run->setup.review(run->setup.review_self, run->x, err);
    if (verdict.action == REVIEW_DOUBLE) {
        run->options.steps *= 2;
        run->options.epochs *= 2;
        run->options.lr *= verdict.lr_factor;
    }
    if (failed(err) || (verdict.action != REVIEW_CONVERGED && session_restart(run, err) != EASGD_OK))
        return &stop_error;
    return verdict.action == REVIEW_DOUBLE    ? NULL
           : verdict.action == REVIEW_GIVE_UP ? &stop_not_converged
                                              : reason;
}

static void adopt_model(session *run)
{
    if (is_rank_0(run))
        memcpy(run->x, run->record.model, run->config.bytes);
    session_share_center(run);
}

/* A finished run's scores are of all rows, not of the sample. */
static void score_model(session *run, const stop_reason *reason, error *err)
{
    const objective *problem = run->setup.problem;
    bool earlier = reason->early || keeps_best(&run->config.stopping);
    if (!reason->early)
        session_judge_center(run, !earlier, !earlier, err);
    if (!earlier || failed(err) || !problem->evaluate)
        return;
    if (is_rank_0(run) && problem->complete && !reason->early)
        problem->complete(problem->self, run->record.model, true, err);
    if (is_rank_0(run) && problem->calibrate &&
        (reason == &stop_completed || reason == &stopping_patience.reason))
        problem->calibrate(problem->self, run->record.model, err);
    adopt_model(run);
    evaluation sums = session_evaluate(run, true, err);
    if (is_rank_0(run) && !failed(err))
        run->record.stopping.model = run_record_scores(&run->record, &sums);
}

/* A model that is clearly worse than a constant has diverged if the run made it so, and otherwise has only
 * had too few steps. */
static const stop_reason *judge_against_constant(session *run, const stop_reason *reason, error *err)
{
    double baseline = run->setup.problem->baseline_loss;
    if (!run->setup.beats_constant || baseline <= 0)
        return reason;
    double losses[2] = {history_scores(&run->record.traces, 0).train_loss,
                        run->record.stopping.model.train_loss};
    comm_broadcast(run->world, 0, losses, sizeof losses);
    if (losses[1] <= CLEARLY_WORSE * baseline)
        return reason;
    if (losses[1] <= CLEARLY_WORSE * losses[0]) {
        log_note(
            run->setup.logs,
            "The model is still worse than a constant: loss %.4g against %.4g. Raise --epochs or --steps and "
            "--resume, or start over at a higher --lr",
            losses[1], baseline);
        return &stop_worse_than_constant;
    }
    fail(err, EASGD_ERR_DIVERGED,
         "diverged: the loss ended at %.4g, where a constant has %.4g; lower lr (%g)", losses[1], baseline,
         run->options.lr);
    return &stop_diverged;
}

/* After a divergence: clears err, and restarts from the last good center at a lower learning rate. */
static easgd_status roll_back(session *run, error *err)
{
    *err = (error){0};
    run->rollbacks++;
    if (is_rank_0(run))
        run_record_roll_back(&run->record, &run->at, run->x);
    log_note(run->setup.logs, "The learning rate %g was too high; going back to step %lld, at %g",
             run->options.lr, (long long)run->at.steps, run->options.lr / LEARNING_RATE_CUT);
    run->options.lr /= LEARNING_RATE_CUT;
    return session_restart(run, err);
}

const stop_reason *session_conclude(session *run, const stop_reason *reason, error *err)
{
    if (!failed(err) && !reason->early && !reason->resumable)
        session_gather_center(run);
    if (reason == &stop_completed && run->config.refine && !failed(err))
        reason = converge(run, err);
    if (reason && !reason->resumable && !failed(err)) {
        score_model(run, reason, err);
        reason = failed(err) ? stop_reason_of_failure(err) : judge_against_constant(run, reason, err);
    }
    if (err->status == EASGD_ERR_DIVERGED && run->setup.lr_is_chosen && run->rollbacks < MOST_ROLLBACKS)
        return roll_back(run, err) == EASGD_OK ? NULL : &stop_error;
    return reason;
}

/* The first failure stays the run's; one here becomes it only if there was none. */
static void save_for_later(session *run, error *err)
{
    error trouble = {0}, ignored = {0};
    bool evaluates =
             (!failed(err) || err->status == EASGD_STOPPED) && run->reason != &stop_worse_than_constant,
         first = !run->config.deterministic;
    bool final =
        !run->setup.problem->evaluate; /* the workers' noisy losses are no ground for an older center */
    session_gather_center(run);
    if (evaluates && first)
        session_judge_center(run, false, final, &trouble);
    if (run->setup.file && run->at.steps > 0 && !failed(&trouble))
        session_checkpoint(run, &trouble);
    if (run->setup.file && is_rank_0(run))
        runfile_wait(run->setup.file, &trouble);
    if (comm_agree(run->world, &trouble) != EASGD_OK)
        fail(err, trouble.status, "%s", trouble.message);
    else if (evaluates && !first)
        session_judge_center(run, false, final, &ignored);
}

/* On rank 0. */
static struct run_figures find_figures(session *run, bool finished)
{
    const session_config *config = &run->config;
    const objective *problem = run->setup.problem;
    scores model = run->record.stopping.model;
    if (method_exchanges(config->method))
        CHOOSE(&run->options, tau, llround(history_mean_tau(&run->record.traces)));
    return (struct run_figures){
        .at = run->at,
        .epochs = config->rows > 0 ? (double)run->at.samples / (double)config->rows : NAN,
        .scores = model,
        .objective =
            finished && problem->penalty ? model.train_loss + problem->penalty(problem->self, run->x) : NAN,
        .learning_rate = run->options.lr,
        .alpha = config->method->default_alpha > 0 ? config->alpha : NAN,
        .tau = method_exchanges(config->method) ? (double)run->options.tau : NAN,
        .workers = config->workers,
        .hosts = run->members.hosts,
        .lost_workers = coordinator_dismiss_lost(&run->coordinator, &(error){0}),
        .rollbacks = run->rollbacks,
        .full_passes = run->full_passes,
        .optimality_gap = run->optimality_gap};
}

static void summarise(const session *run, session_result *out, const error *err)
{
    const objective *problem = run->setup.problem;
    out->reason = failed(err) ? stop_reason_of_failure(err) : run->reason;
    json_decref(out->summary);
    out->summary = session_result_to_json(out, run->config.method->name, run->config.method->center);
    if (failed(err))
        json_object_set_new(out->summary, "message", json_string(err->message));
    else if (!out->reason->resumable && problem->summarise && is_rank_0(run))
        problem->summarise(problem->self, run->x, &out->figures.scores, out->summary);
}

static void write_last_file(session *run, const session_result *result, error *err)
{
    error trouble = {0};
    job_result worth = strcmp(result->reason->status, "finished") == 0  ? RESULT_COMPLETE
                       : result->reason->resumable && run->at.steps > 0 ? RESULT_PARTIAL
                                                                        : RESULT_WORTHLESS;
    runfile_wait(run->setup.file, &(error){0}); /* the next write will meet any lasting trouble */
    archive *content = run_archive_compose(&run->coordinator.source, &run->at, result->reason->status,
                                           result->summary, &trouble);
    const objective *problem = run->setup.problem;
    if (worth == RESULT_COMPLETE && problem->describe_finished && !failed(&trouble))
        problem->describe_finished(problem->self, run->x, run->at.samples, content, &trouble);
    if (failed(&trouble)) {
        fail(err, trouble.status, "%s", trouble.message);
        archive_close(content);
    }
    runfile_finish(run->setup.file, failed(&trouble) ? NULL : content, worth, err);
}

void session_finish(session *run, session_result *out, error *err)
{
    comm_agree(run->world, err); /* a caller may have failed since the last sync point */
    if (run->reason->resumable && run->has_workers)
        save_for_later(run, err);
    adopt_model(run);
    if (is_rank_0(run))
        out->figures = find_figures(run, !failed(err) && !run->reason->resumable);
    comm_broadcast(run->world, 0, &out->figures, sizeof out->figures);
    out->transport = transport_name(&run->config);
    comm_agree(run->world, err);
    summarise(run, out, err);
    if (run->setup.file && is_rank_0(run))
        write_last_file(run, out, err);
    if (comm_agree(run->world, err) != EASGD_OK)
        summarise(run, out, err);
    else if (run->reason == &stop_signal)
        fail(err, EASGD_STOPPED, "stopped by a signal%s",
             run->setup.file && run->at.steps > 0 ? " and saved; go on with --resume" : "");
    else if (run->reason == &stop_not_converged)
        fail(err, EASGD_ERR_DIVERGED, "did not converge in %lld steps and %lld full passes%s",
             (long long)run->at.steps, (long long)run->full_passes,
             run->setup.file ? "; resume goes on" : "");
}
