/* What the ranks tell each other about a run.
 *
 * A run walks a line of positions, each a row in an epoch (data/epoch_order.h). It is a row of phases, with a
 * sync point of all ranks after each. */
#pragma once

#include "runfile/trace_columns.h"

/* How far the run has come, as of the last sync point. */
typedef struct progress {
    int64_t assigned, samples, steps; /* positions given to workers, positions finished, and steps */
    int64_t rounds, origin;           /* in lockstep: the rounds since `samples` stood at `origin` */
    double seconds;
} progress;

/* The work up to the next sync point. */
typedef struct phase {
    int64_t rounds;        /* in lockstep */
    bool last;             /* those rounds end the run */
    int64_t limit, number; /* for free workers: the position where it ends, and a name for it */
} phase;

/* What a worker tells rank 0, now and then during a phase and at every sync point. */
typedef struct worker_report {
    double row[WORKER_WIDTH];
    double loss_count; /* positions behind row[WORKER_LOSS]; 0 if it has made no step since the last report */
    double first_loss;
    int64_t phase_samples, phase_steps;
    int64_t assigned, rounds_left; /* in lockstep */
    int64_t held;                  /* positions in its queue */
    double step_seconds;           /* that a step usually takes, if it times them */
    int lock_taken_from;           /* the last rank whose lock it took over, or -1 */
    bool at_sync_point, failed, signalled;
} worker_report;

/* Mean losses, without the L2 term. NaN where one does not apply. */
typedef struct scores {
    double train_loss, validation_loss, validation_accuracy;
} scores;

static inline int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }

/* Rank 0 is a parameter server, and the other ranks are workers. A lone rank is both. */
static inline int workers_among(int ranks) { return ranks > 1 ? ranks - 1 : 1; }

static inline int rank_of_worker(int ranks, int worker) { return worker + (ranks > 1); }
