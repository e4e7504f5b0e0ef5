/* The trial scheduler. Each group of ranks takes the next trial of a round as it comes free, and rank 0 gets
 * the results. */
#pragma once

#include "search/trial.h"

/* The ranks that run a trial together: one, or a parameter server and its workers. */
typedef struct trial_group {
    comm ranks;
    bool idle; /* this rank is left over, and alone in its group */
} trial_group;

/* Collective. The world must have the ranks for one group. */
trial_group trial_group_join(const comm *world, int workers);

static inline int trial_group_size(int workers) { return workers > 1 ? workers + 1 : 1; }

typedef struct scheduler_job {
    const comm *world;
    const trial_group *group;
    const trial_context *context;
    /* On rank 0, even while it runs a trial of its own. A failure stops the round. */
    void *self;
    void (*receive)(void *self, const trial_result *result, error *err);
    /* Called often, with the work done in rank 0's own trial in units of a full one. True stops the round. */
    bool (*poll)(void *self, double own_work, error *err);
} scheduler_job;

/* Collective, and agrees on err. Runs the trials. Returns false, on every rank, if the round was stopped;
 * trials that were under way then have no result. */
bool scheduler_run(const scheduler_job *job, const trial_round *round, error *err);
