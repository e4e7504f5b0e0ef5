/* Refines the center, with the stops and checkpoints that any other part of a run has. */
#include "engine/convergence.h"

#include "base/clock.h"
#include "base/stop.h"
#include "engine/checkpoint.h"
#include "engine/ending.h"
#include "engine/refinement.h"
#include "engine/restart.h"
#include "engine/scribe.h"
#include <math.h>

static const double LONGEST_PAUSE_GAP = 0.1; /* seconds between looks at signals and the clock */

/* The clock ends no refinement before it has had the passes to gain something, so that resumes add up. */
enum { FEWEST_PASSES = 8 };

/* A stall this close to the optimum, as a share of the objective, is rounding. */
static const double STALLED_GAP = 1e-4;

/* Collective. A deterministic run keeps the center of its last step, and so repeats all of the refinement. */
static void keep_progress(run *r, const refinement *job, error *err)
{
    if (r->s.deterministic)
        return;
    if (job->solver)
        refinement_best(job, r->center);
    workers_restart(r, err);
}

/* Collective. Returns the ending that interrupts it, or END_DONE. */
static ending refine(run *r, const chair *c, refinement *job, error *err)
{
    for (double began = clock_seconds();
         refinement_run(job, fmin(clock_seconds() - began, LONGEST_PAUSE_GAP), err);) {
        int64_t signalled = stop_requested();
        comm_reduce(r->world, REDUCE_MAX, ELEMENT_I64, &signalled, 1);
        orders next = {.end = chair_interruption(c, signalled), .save = chair_checkpoint_is_due(c, err)};
        if (next.end == END_TIME && job->status.passes < FEWEST_PASSES)
            next.end = END_NONE;
        comm_broadcast(r->world, 0, &next, sizeof next);
        r->at.seconds = clock_seconds() - r->clock_origin;
        log_progress(r->job->logs, 1, "refining: pass %lld  objective %.6g", (long long)job->status.passes,
                     job->status.value * job->full->unit);
        if (comm_agree(r->world, err) == EASGD_OK && (next.save || next.end != END_NONE))
            keep_progress(r, job, err);
        if (!failed(err) && next.end != END_NONE)
            return next.end;
        if (!failed(err) && next.save)
            checkpoint_save(r, err);
    }
    if (failed(err))
        return END_FAILED;
    if (job->solver)
        refinement_best(job, r->center);
    return END_DONE;
}

static bool is_close(const refinement *job)
{
    const struct refinement_status *last = &job->status;
    return last->state == LBFGS_CONVERGED ||
           last->gap <= STALLED_GAP * (last->value + job->full->solver.floor);
}

ending converge(run *r, const chair *c, error *err)
{
    const full_objective *full = r->goal->full;
    refinement job = {0};
    ending end = END_DONE;
    review_result verdict = REVIEW_GIVE_UP;
    comm_broadcast(r->world, 0, r->center, vector_bytes(r));
    int64_t passes = full->allow_passes(full->self, r->center, r->at.steps, err);
    r->refined_loss = NAN;
    if (passes > 0 && !failed(err)) {
        end = refinement_start(r->world, full, r->center, passes, &job, err) ? END_FAILED
                                                                             : refine(r, c, &job, err);
        r->full_passes += job.status.passes;
        r->optimality_gap = job.status.gap * full->unit;
        if (r->job->review ? job.status.state == LBFGS_CONVERGED : is_close(&job))
            verdict = REVIEW_CONVERGED;
        r->refined_loss = job.status.value * full->unit;
        refinement_free(&job);
    }
    r->at.seconds = clock_seconds() - r->clock_origin;
    if (end != END_DONE || verdict == REVIEW_CONVERGED)
        return end;
    comm_broadcast(r->world, 0, r->center, vector_bytes(r));
    if (r->job->review && !failed(err))
        verdict = r->job->review(r->job->reviewer, r->center, &r->s, err);
    if (!failed(err) && verdict != REVIEW_CONVERGED)
        workers_restart(r, err);
    return failed(err)                 ? END_FAILED
           : verdict == REVIEW_GO_ON   ? END_NONE
           : verdict == REVIEW_GIVE_UP ? END_UNCONVERGED
                                       : END_DONE;
}
