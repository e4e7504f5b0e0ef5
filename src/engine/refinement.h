/* Full-batch L-BFGS over all ranks: each sums its share of the rows, and rank 0 takes the steps. */
#pragma once

#include "comm/comm.h"
#include "engine/objective.h"

/* Starts zeroed. */
typedef struct refinement {
    const comm *world;
    const full_objective *full;
    int64_t most_passes;
    lbfgs *solver;        /* rank 0 */
    double *trial, *sums; /* a point; the gradient there and then the value */
    struct refinement_status {
        lbfgs_state state;
        int64_t passes;
        double value, gap;
        bool paused;
    } status; /* the same on every rank */
} refinement;

/* Collective, and agrees on err. Starts from rank 0's x. */
easgd_status refinement_start(const comm *world, const full_objective *full, const void *x,
                              int64_t most_passes, refinement *out, error *err);

/* Collective, and agrees on err. Goes on for about so many seconds. Returns whether there is more to do. */
bool refinement_run(refinement *job, double seconds, error *err);

/* Whether it has converged, or has stalled so near the optimum that only rounding is left. */
bool refinement_is_close(const refinement *job);

/* Gives rank 0 the best parameters so far. */
void refinement_best(const refinement *job, void *x);

void refinement_free(refinement *job);
