/* The trial scheduler. Each rank takes the next trial of a round as it comes free, and rank 0 gets the
 * results.
 */
#pragma once

#include "search/trial.h"

typedef struct scheduler_job {
    const comm *world;
    problem *data_problem;
    const settings *prepared;
    /* On rank 0, even while it runs a trial of its own. A failure stops the round. */
    void *self;
    void (*receive)(void *self, const trial_result *result, error *err);
    /* Called often, with the work done in rank 0's own trial in units of a full one. True stops the round. */
    bool (*poll)(void *self, double own_work, error *err);
} scheduler_job;

/* Collective, and agrees on err. Runs the trials. Returns false, on every rank, if the
 * round was stopped; trials that were under way are then dropped. */
bool scheduler_run(const scheduler_job *job, const trial_round *round, error *err);
