/* What rank 0 keeps of a run: its traces, its stopping state and its model. No I/O and no MPI. */
#pragma once

#include "engine/config.h"
#include "engine/history.h"

typedef struct run_record {
    const session_config *config;
    const objective *problem;
    history traces;
    stopping_state stopping;
    void *model; /* the last good center, or the best */
    struct rollback_point {
        void *center; /* NULL if the run may not roll back */
        progress at;
        double lowest_loss;
    } fallback;
    void *bounded;  /* with bounds: the latest center, projected */
    double *traced; /* room for a row of parameters */
} run_record;

/* The model starts as `center`. Free it after a failure too. */
easgd_status run_record_create(const session_config *config, const objective *problem, bool rolls_back,
                               const void *center, run_record *out, error *err);
void run_record_free(run_record *record);

void run_record_add_report(run_record *record, const worker_report *report, error *err);

/* Traces the center as it stood at `at`, and returns why that ends the run, or NULL. After a divergence, err
 * says why. For `final`, see evaluated_center. */
const stop_reason *run_record_add_evaluation(run_record *record, const progress *at, const void *center,
                                             const evaluation *sums, bool final, error *err);

/* Without a training loss among the sums, that is the workers' own. */
scores run_record_scores(const run_record *record, const evaluation *sums);

/* Makes this the place that a rollback goes to, until the run gains on it. */
void run_record_set_fallback(run_record *record, const progress *at, const void *center);

/* Forgets all since the last center that had kept most of the run's gain, and gives that and its place. */
void run_record_roll_back(run_record *record, progress *at, void *center);
