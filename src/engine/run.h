/* What the parts of the engine share during one run.
 *
 * A run is a row of legs with a meeting of all ranks after each. In a free leg the workers claim their rows
 * and exchange as they please, until the rows run out or somebody calls a halt; rank 0 meanwhile evaluates
 * and publishes. In lockstep (a synchronous method, a deterministic run, or one worker) a leg is a number of
 * rounds that rank 0 has set, and the center is evaluated at meetings. */
#pragma once

#include "comm/counters.h"
#include "comm/mailbox.h"
#include "comm/striped_window.h"
#include "engine/engine.h"
#include "optim/schedule.h"
#include "runfile/trace_columns.h"

/* The counters of a free run: positions claimed, positions finished, exchanges made, calls for a halt. */
enum { COUNT_DEALT, COUNT_DONE, COUNT_EXCHANGES, COUNT_HALT, COUNTERS };

/* The trace aims at this many points, and at more in a run that lasts minutes. */
enum { TRACE_POINTS = 100 };

/* The settings, checked and turned into numbers. The same on every rank. */
typedef struct plan {
    const struct method *method;
    int workers;
    int64_t batch, total; /* positions in a step, and in the run */
    bool lockstep;
    bool one_host, shared;
    int64_t tau; /* 0 where each worker follows the cost that it measures */
    double alpha;
    schedule rates;
} plan;

/* How far the run has come, as of the last meeting. */
typedef struct standing {
    int64_t dealt, samples, steps;
    int64_t rounds, origin; /* lockstep: the rounds since `samples` stood at `origin` */
    double seconds;
} standing;

typedef enum ending {
    END_NONE,
    END_DONE,
    END_TARGET,
    END_PATIENCE,
    END_SETTLED,
    END_MONITOR,
    END_UNCONVERGED,
    END_UNDERFIT,
    END_TIME,
    END_SIGNAL,
    END_DIVERGED,
    END_FAILED,
} ending;

/* What a worker tells rank 0, by mail during a free leg and at every meeting. */
typedef struct report {
    double row[WORKER_WIDTH];
    double loss_count; /* positions behind row[WORKER_LOSS]; 0 if there is no news */
    double first_loss;
    int64_t leg_samples, leg_steps;
    int64_t dealt, rounds_left; /* lockstep */
    bool failed, signalled;
} report;

typedef struct run {
    const comm *world;
    comm team;  /* the workers */
    settings s; /* a view of the caller's, with the engine's choices added */
    const engine_job *job;
    const objective *goal;
    plan plan;
    standing at;
    double clock_origin; /* the clock's reading when at.seconds was 0 */
    bool has_workers;
    int rollbacks;
    int64_t full_passes;                 /* of refinement */
    double refined_loss, optimality_gap; /* where it ended */
    void *center;                        /* the center as last gathered */
    striped_window *window;
    counters *counts;
    mailbox mail;
    struct worker *worker; /* NULL on a rank 0 that has others */
    struct ledger *ledger; /* rank 0 */
    struct scribe *scribe; /* rank 0, if the run has files */
} run;

static inline size_t vector_bytes(const run *r) { return r->goal->size * element_size(r->goal->type); }

static inline size_t stored_size(const objective *goal)
{
    return goal->to_stored ? goal->stored_size : goal->size;
}

/* Whether the run's model is its best center, and not its last. */
static inline bool keeps_best(const settings *s) { return s->has.patience || s->stop_holdout > 0; }

static inline int rank_of_worker(const run *r, int number) { return number + (r->world->size > 1); }

static inline int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }

/* Whether the trace is due another point, so many positions and seconds after its last. */
static inline bool point_is_due(const run *r, int64_t positions, double seconds, double now)
{
    return positions >= divide_up(r->plan.total, TRACE_POINTS) ||
           (seconds >= 1 && seconds >= now / TRACE_POINTS);
}
