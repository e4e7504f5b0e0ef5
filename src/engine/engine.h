/* The engine: runs an objective under one of the distributed methods, and keeps its run file. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "engine/objective.h"
#include "options/settings.h"
#include <easgd.h>
#include <string.h>

/* The workers among a group's ranks: all but rank 0, or rank 0 when it is alone. */
static inline int engine_workers(const comm *world) { return world->size > 1 ? world->size - 1 : 1; }

static inline bool refines(const settings *s) { return s->has.refine && strcmp(s->refine, "yes") == 0; }

/* The run file at the option `out`, its checkpoint and the claim on both. */
typedef struct run_files run_files;

/* Collective; call it before reading any data. Claims the output and refuses to overwrite it unasked. With
 * `resume`, loads what was saved, and the settings inherit the saved run's. */
easgd_status run_files_open(const comm *world, settings *s, run_files **out, error *err);

/* Whether there is a saved run to continue. The same on every rank. */
bool run_files_resuming(const run_files *files);

/* Whether that run is a finished one. If this still holds after engine_run, the run had nothing to do: its
 * file is untouched, and the outcome is the stored one. The same on every rank. */
bool run_files_finished(const run_files *files);

/* Whether the user gave the option, now or to the run that is resumed. The name has underscores. */
bool run_files_given(const run_files *files, const char *name);

/* Puts an earlier output back if the last run left nothing of worth. NULL is allowed. */
void run_files_close(run_files *files);

typedef enum review_result { REVIEW_CONVERGED, REVIEW_GO_ON, REVIEW_GIVE_UP } review_result;

typedef struct engine_job {
    const objective *goal;
    run_files *files;          /* NULL to write nothing */
    const logger *logs;        /* gets the progress line; may be NULL */
    easgd_monitor_fn *monitor; /* may be NULL */
    void *monitor_user;
    bool may_lower_lr;   /* after a divergence, go back to the last good center and on at a lower rate */
    bool beats_constant; /* only a center that is not clearly worse than the baseline is finished */
    /* Optional, and collective. With the option refine, judges a center that refinement has not brought to
     * the optimum. For REVIEW_GO_ON it raises s->steps, and may change s->lr. */
    review_result (*review)(void *reviewer, const void *x, settings *s, error *err);
    void *reviewer;
    /* Optional on each rank: adds figures for the final center to the summary, before it is stored. */
    easgd_status (*conclude)(void *self, const void *x, json_t *summary, error *err);
} engine_job;

typedef struct outcome {
    /* On every rank: status, reason, method, transport, workers, steps, samples, epochs, train_seconds,
     * samples_per_second, train_loss, validation_loss, validation_accuracy (null where one does not apply).
     * A run file keeps it as the attributes of /summary. NULL if the run never started. */
    json_t *summary;
    series center, workers; /* on rank 0; see runfile/trace_columns.h */
    double *path;           /* on rank 0, with trace-parameters: center.count x stored parameters */
} outcome;

/* Collective. The settings must have optimizer, lr, and epochs or steps (with both, the shorter holds), and
 * batch if rows are dealt; the engine chooses method, alpha, tau and transport, and puts them in the run file
 * and the summary. x is the start on rank 0 and, on return, the center on every rank: the last good one after
 * EASGD_ERR_DIVERGED. */
easgd_status engine_run(const comm *world, const settings *s, const engine_job *job, void *x, outcome *out,
                        error *err);

void outcome_free(outcome *result);
