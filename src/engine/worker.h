/* A worker: its parameters, its optimizer, and the two halves of its step. */
#pragma once

#include "engine/centers/center.h"
#include "engine/samplers/sampler.h"

typedef struct worker {
    const session_config *config;
    const objective *problem;
    center *center;
    sampler *sampler;
    int number;
    exchange_state state; /* holds x */
    optimizer *optimizer;
    worker_stats stats;
    int64_t tau, since_exchange;
    int64_t rejoined_at; /* the position that the run had reached */
    double began;        /* the clock's reading at this command's first step */
    assignment assigned;
    step_request request; /* its x is NULL between steps */
    bool exchange_due;
} worker;

/* The caller sets the first four members. Starts from `x`, after so many rounds. Free it after a failure too.
 */
easgd_status worker_start(worker *self, const comm *team, const void *x, int64_t rounds, error *err);
void worker_free(worker *self);

void worker_start_phase(worker *self, const phase *plan, const progress *at);

/* The next step to compute, or NULL when the phase is over. With nothing to work on, and after a failure, it
 * only keeps the other workers company. */
const step_request *worker_next(worker *self, error *err);

/* Completes that step: the update, with an exchange at the method's place if one is due. Without `update_x`,
 * the caller has changed x itself. */
void worker_step(worker *self, const step_result *result, bool update_x, error *err);

/* `clock_origin` is the clock's reading when the run had taken no time. */
worker_report worker_make_report(const worker *self, double clock_origin, const error *err);

/* Starts the sums behind the next report. */
void worker_reported(worker *self);

/* The worker's side of an exchange, for gathering the center. */
exchange_state *worker_state(worker *self);

/* Starts again from x. What it did since its last exchange is discarded. After it was `lost`, that is
 * counted, and it also drops its spans, which others now have. */
void worker_rejoin(worker *self, const void *x, bool lost, error *err);
