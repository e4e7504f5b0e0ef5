/* A session minimises an objective under one of the distributed methods, a step at a time, and keeps its run
 * file. The caller owns the loop, which is the same on every rank:
 *
 *     session *run = session_begin(world, settings, &setup, x, err);
 *     for (const step_request *step; (step = session_next(run, err));) {
 *         step_result result = ...;    the forward and backward pass at step->x
 *         session_step(run, &result, err);
 *     }
 *     session_end(run, &outcome, err);
 *
 * Rank 0 serves the workers inside session_next, and gets no step unless it is alone. */
#pragma once

#include "engine/config.h"
#include "engine/result.h"
#include "runfile/runfile.h"

typedef struct review_verdict {
    enum { REVIEW_CONVERGED, REVIEW_DOUBLE, REVIEW_GIVE_UP } action; /* to double is to run as long again */
    double lr_factor;                                                /* for that */
} review_verdict;

/* All but the objective is optional. */
typedef struct session_setup {
    const objective *problem;
    runfile *file;
    const logger *logs;
    /* The caller makes no collective call once launch_is_broken(), so the run may go on without a lost
     * worker. */
    bool may_lose_workers;
    bool never_aborts; /* unless the option timeout is given, wait for a silent rank however long it takes */
    bool lr_is_chosen; /* by us: it may cool as time runs out, and fall after a divergence */
    bool beats_constant; /* only a center that is not clearly worse than the baseline is finished */

    /* On rank 0, at each evaluation. True finishes the run. */
    bool (*monitor)(void *self, const evaluated_center *latest);
    void *monitor_self;

    /* Collective. With the option refine, judges a center that refinement has not brought to the optimum. */
    review_verdict (*review)(void *self, const void *x, error *err);
    void *review_self;
} session_setup;

typedef struct session session;

/* Collective, and agrees on err; NULL after a failure, which the other calls allow. session_config_resolve
 * says what the settings must have. x is the start on rank 0, and belongs to the session until it ends. */
session *session_begin(const comm *world, const settings *s, const session_setup *setup, void *x, error *err);

/* The next step, or NULL when the run is over. A failure in err ends the run on every rank. */
const step_request *session_next(session *run, error *err);

/* Completes the step with the objective's apply_gradient, and exchanges with the center if that is due. */
void session_step(session *run, const step_result *result, error *err);

/* The same for a caller with an optimizer of its own, which has changed step->x itself. */
void session_exchange(session *run, const step_result *result, error *err);

/* Collective, once session_next has given NULL. Writes the run file and frees the session. x is then the
 * model on every rank: the last good center after EASGD_ERR_DIVERGED. */
easgd_status session_end(session *run, session_result *out, error *err);

/* session_end for a rank that leaves the loop because of the failure in err. */
easgd_status session_abort(session *run, session_result *out, error *err);

/* That loop, with the objective's forward_backward. */
easgd_status session_run(const comm *world, const settings *s, const session_setup *setup, void *x,
                         session_result *out, error *err);
