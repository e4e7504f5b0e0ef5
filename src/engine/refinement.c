/* The passes of full-batch L-BFGS. */
#include "engine/refinement.h"

#include "base/clock.h"
#include "base/memory.h"
#include <string.h>

static const double STALLED_GAP = 1e-4; /* share of the objective */

easgd_status refinement_start(const comm *world, const full_objective *full, const void *x,
                              int64_t most_passes, refinement *out, error *err)
{
    *out = (refinement){.world = world,
                        .full = full,
                        .most_passes = most_passes,
                        .trial = allocate(full->solver.n, sizeof(double), err),
                        .sums = allocate(full->solver.n + 1, sizeof(double), err)};
    if (world->rank == 0 && !failed(err)) {
        full->to_point(full->self, x, out->trial);
        out->solver = lbfgs_create(&full->solver, out->trial, err);
    }
    return comm_agree(world, err);
}

static bool has_more(const refinement *job)
{
    return job->status.state == LBFGS_SEARCHING && job->status.passes < job->most_passes;
}

/* Collective over the group. */
static void take_pass(refinement *job, const comm *group, double deadline, error *err)
{
    const full_objective *full = job->full;
    size_t n = full->solver.n;
    if (job->solver)
        memcpy(job->trial, lbfgs_trial(job->solver), n * sizeof *job->trial);
    comm_broadcast(group, 0, job->trial, n * sizeof *job->trial);
    job->sums[n] = full->evaluate(full->self, job->trial, group->rank, group->size, job->sums, err);
    comm_reduce(group, REDUCE_SUM, ELEMENT_F64, job->sums, n + 1);
    if (comm_agree(group, err) == EASGD_OK && job->solver) {
        job->status.state = lbfgs_advance(job->solver, job->sums[n], job->sums);
        job->status.passes++;
        job->status.value = lbfgs_best(job->solver).value;
        job->status.gap = lbfgs_best(job->solver).gap;
        job->status.paused = clock_seconds() >= deadline;
    }
    comm_broadcast(group, 0, &job->status, sizeof job->status);
}

bool refinement_run(refinement *job, double seconds, error *err)
{
    comm group = job->full->rank_0_alone ? comm_solo() : *job->world;
    double deadline = clock_seconds() + seconds;
    job->status.paused = job->full->rank_0_alone && job->world->rank != 0;
    while (has_more(job) && !job->status.paused && !failed(err))
        take_pass(job, &group, deadline, err);
    comm_broadcast(job->world, 0, &job->status, sizeof job->status);
    return comm_agree(job->world, err) == EASGD_OK && has_more(job);
}

bool refinement_is_close(const refinement *job)
{
    const struct refinement_status *last = &job->status;
    return last->state == LBFGS_CONVERGED ||
           last->gap <= STALLED_GAP * (last->value + job->full->solver.floor);
}

void refinement_best(const refinement *job, void *x)
{
    if (job->solver)
        job->full->to_parameters(job->full->self, lbfgs_best(job->solver).x, x);
}

void refinement_free(refinement *job)
{
    lbfgs_free(job->solver);
    free(job->trial);
    free(job->sums);
    *job = (refinement){0};
}
