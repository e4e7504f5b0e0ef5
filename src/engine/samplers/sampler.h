/* A sampler shares a run's positions out among the workers, so that each is used once, and cuts the run into
 * phases. Every rank has one: the workers take steps from it, and rank 0 plans with it. */
#pragma once

#include "engine/samplers/work_queue.h"
#include "engine/trace_timer.h"
#include "engine/worker_stats.h"
#include <stdlib.h>

/* A worker's next step. It is on the first span of the queue, or is an idle turn if the queue is empty. */
typedef struct assignment {
    int64_t from, to;    /* the positions of the run whose learning rate it has */
    int64_t done;        /* positions that all workers have finished, as far as this one knows */
    int64_t next_offset; /* from this span to the worker's next, or 0 if that is unknown */
    bool last;           /* the worker has no steps after it */
    bool checked_in, report_due;
} assignment;

/* For rank 0 at a sync point. */
typedef struct finished_phase {
    phase plan;
    double seconds, sync_seconds; /* that it took, and that a sync point takes */
    int64_t rounds_left;          /* the most that a worker has */
} finished_phase;

typedef struct phase_plan {
    phase next;
    bool report, evaluate; /* trace the workers, and the center, before it */
} phase_plan;

enum { HELD_SPANS = 4 };

/* A worker in a phase: what it has done, and the first spans that it has yet to finish. */
typedef struct held_work {
    int64_t samples, steps;
    span spans[HELD_SPANS];
} held_work;

typedef struct sampler sampler;

typedef struct sampler_operations {
    /* On a worker. `next` is false when the phase is over; out->last then says whether the run's work is. */
    void (*start_phase)(sampler *self, const phase *plan, const progress *at);
    bool (*next)(sampler *self, worker_stats *stats, assignment *out, error *err);
    void (*fill_report)(const sampler *self, worker_report *report); /* optional */
    void (*catch_up)(sampler *self, const progress *at,
                     error *err); /* optional: queues all that is its own */

    /* On rank 0. `plan` moves `at` on, whose samples and steps are up to date. */
    phase_plan (*plan)(sampler *self, const finished_phase *last, const trace_timer *timer, progress *at);

    /* On rank 0, and NULL unless a phase can be watched and cut short. The first must be called often. */
    int64_t (*count_done)(sampler *self, error *err);
    void (*halt)(sampler *self, error *err);
    held_work (*held_by)(sampler *self, int worker); /* as last heard; zeros if that cannot be known */

    void (*release)(sampler *self); /* collective; optional */
} sampler_operations;

/* The first member of each kind's own struct. */
struct sampler {
    const sampler_operations *operations;
    const session_config *config;
    work_queue queue;
};

/* Whether to take another span now: the queue is empty, or a stream has nothing to read ahead. */
static inline bool sampler_is_short(const sampler *self)
{
    return self->queue.count < (self->config->streamed_steps > 0 ? 2 : 1);
}

/* Lockstep: spans go round the workers in turn, and each works out its own. NULL after a failure. */
sampler *rotation_sampler_create(const session_config *config, int worker, const progress *at, error *err);

/* Free workers claim spans from a counter on rank 0. Collective, and agrees on err. */
sampler *claiming_sampler_create(const comm *world, const session_config *config, int worker, error *err);

/* Free workers on several hosts get leases from rank 0. NULL after a failure. */
sampler *leasing_sampler_create(const comm *world, const session_config *config, int worker, error *err);

/* Collective. NULL is allowed. */
static inline void sampler_free(sampler *self)
{
    if (self && self->operations->release)
        self->operations->release(self);
    free(self ? self->queue.spans : NULL);
    free(self);
}
