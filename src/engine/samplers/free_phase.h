/* What the samplers of free workers share. Such a worker checks in every few steps, to get positions, to add
 * its work to the run's, and to see whether a halt is called. It never waits for another worker's step. */
#pragma once

#include "engine/samplers/sampler.h"

/* A worker's view of its phase. */
typedef struct free_phase {
    phase plan;
    int64_t done;                                    /* by all workers, at the last check-in */
    int64_t samples_told, steps_told, steps_allowed; /* of its own: then, and up to the next one */
    double computed;                                 /* its compute time then */
    progress reported;
    double clock_origin;
} free_phase;

free_phase free_phase_start(const phase *plan, const progress *at);

static inline bool check_in_is_due(const free_phase *now, const sampler *owner, const worker_stats *stats,
                                   const error *err)
{
    return stats->phase_steps >= now->steps_allowed || owner->queue.count == 0 || failed(err);
}

/* Before a check-in: times the steps since the last. */
void free_phase_time_steps(const free_phase *now, worker_stats *stats);

/* The steps that take about so many seconds; at least one. */
int64_t steps_lasting(const worker_stats *stats, double seconds);

/* After a check-in. The next is in so many steps. Says in `out` whether a report is due. */
void free_phase_checked_in(free_phase *now, const session_config *config, const worker_stats *stats,
                           int64_t steps, assignment *out);

void free_phase_assign(const free_phase *now, const sampler *owner, const worker_stats *stats,
                       assignment *out);

/* The positions to give a worker that wants `steps`, but at least `fewest`, when `left` are unassigned. They
 * shrink towards the end, so that all workers finish together. */
int64_t share_of_rest(const session_config *config, int64_t steps, int64_t fewest, int64_t left);

/* A stream's spans are too long to be cut at the phase's limit; its phase ends by the positions done. */
static inline int64_t assignment_limit(const session_config *config, const phase *plan)
{
    return config->streamed_steps > 0 ? config->total : plan->limit;
}

/* On rank 0: where the next phase ends, and whether to evaluate before it. */
phase_plan free_phase_plan(const session_config *config, const phase *last, const trace_timer *timer,
                           const progress *at);

held_work held_work_of(const sampler *owner, const worker_stats *stats);
