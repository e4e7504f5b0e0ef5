/* The inside of a session, for its own three files. The parts know nothing of it. */
#pragma once

#include "engine/coordinator.h"
#include "engine/session.h"
#include "engine/worker.h"

struct session {
    const comm *job; /* all ranks */
    roster members;
    const comm *world; /* those that are present */
    comm team;         /* the workers */
    settings options;  /* a view of the caller's, with the engine's choices added */
    session_setup setup;
    session_facts facts;
    session_config config;
    progress at;
    double began,
        clock_origin; /* the clock's readings at this command's first step, and when at.seconds was 0 */
    void *x;          /* the center as last gathered */

    center *center;
    sampler *sampler;
    bool has_workers;
    worker worker; /* zeroed on a rank 0 that has others */
    mailbox reports, orders;
    attendance attendance; /* this and the next two are rank 0's */
    run_record record;
    coordinator coordinator;

    /* The last two: a finished run was resumed; the run ended while this rank was lost. */
    enum { STAGE_SYNC, STAGE_PHASE, STAGE_OVER, STAGE_SAVED, STAGE_DISMISSED } stage;
    const stop_reason *reason;
    int rollbacks;
    int64_t full_passes;
    double refined_loss, optimality_gap;
};

static inline bool is_rank_0(const session *run) { return run->job->rank == 0; }

static inline worker *own_worker(session *run) { return run->worker.config ? &run->worker : NULL; }

/* All of these are collective. */

/* session_loop.c. The run goes on from rank 0's x and place, under the options as they are now. The workers
 * keep their step counts and times, and lose their optimizer state and their unfinished spans. Agrees on err.
 */
easgd_status session_restart(session *run, error *err);

/* Gives every rank rank 0's x, and makes that the center. Agrees on err. */
easgd_status session_reset_center(session *run, error *err);

/* session_sync.c. Every rank comes to the sync point, and leaves with rank 0's orders carried out. Returns
 * why the run stops, or NULL when a phase has begun. */
const stop_reason *session_sync(session *run, error *err);
void session_gather_center(session *run);

/* Gives every rank rank 0's x. */
void session_share_center(session *run);

/* Of rank 0's x: on every row if `whole`, else on a sample. The second also records it, and judges it. */
evaluation session_evaluate(session *run, bool whole, error *err);
const stop_reason *session_judge_center(session *run, bool whole, bool final, error *err);

/* With the center gathered. The workers wait only until rank 0 has their state. */
void session_checkpoint(session *run, error *err);

/* session_finish.c. Refines and scores a run that has stopped. Returns NULL if it is to go on after all. */
const stop_reason *session_conclude(session *run, const stop_reason *reason, error *err);

/* Saves what there is to resume, and writes the last run file. */
void session_finish(session *run, session_result *out, error *err);
