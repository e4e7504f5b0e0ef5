/* A worker's step, and its exchanges. */
#include "engine/worker.h"

#include "base/memory.h"
#include "base/stop.h"
#include <math.h>
#include <string.h>

/* A loss this many times those of the first steps will not come back. */
static const double RUNAWAY_FACTOR = 1e12;
enum { EARLY_STEPS = 8 };

/* Free workers exchange at least this often in what is left of the run, so that the center ends where they
 * do. */
enum { LAST_EXCHANGES = 4, MOST_TAU_CUT = 16 };

static void anchor_at_x(worker *self)
{
    memcpy(self->state.anchor, self->state.x, self->config->method->vectors > 0 ? self->config->bytes : 0);
}

easgd_status worker_start(worker *self, const comm *team, const void *x, int64_t rounds, error *err)
{
    const session_config *config = self->config;
    const method *how = config->method;
    size_t size = config->size, each = element_size(config->type);
    void *lent = self->problem->caller.worker_x;
    self->number = team->rank;
    self->tau = MAX(config->tau, 1);
    self->since_exchange = rounds % self->tau;
    self->state = (exchange_state){config->type,
                                   size,
                                   team,
                                   config->alpha,
                                   config->workers,
                                   .x = lent ? lent : allocate(size, each, err),
                                   .anchor = allocate(how->vectors > 0 ? size : 0, each, err),
                                   .velocity = allocate(how->vectors > 1 ? size : 0, each, err),
                                   .sum = allocate(how->synchronise ? size + 1 : 0, each, err),
                                   .number = rounds / self->tau};
    if (optimizer_create(&config->optimizer, config->type, size, &self->optimizer, err) == EASGD_OK &&
        optimizer_set_matrices(self->optimizer, self->problem->matrices, self->problem->matrix_count, err) ==
            EASGD_OK) {
        memcpy(self->state.x, x, config->bytes);
        anchor_at_x(self);
    }
    return err->status;
}

void worker_free(worker *self)
{
    optimizer_free(self->optimizer);
    if (self->problem && self->state.x != self->problem->caller.worker_x)
        free(self->state.x);
    free(self->state.anchor);
    free(self->state.velocity);
    free(self->state.sum);
    *self = (worker){0};
}

void worker_start_phase(worker *self, const phase *plan, const progress *at)
{
    self->stats.phase_samples = self->stats.phase_steps = 0;
    self->stats.timed_until = clock_seconds();
    self->sampler->operations->start_phase(self->sampler, plan, at);
}

/* Returns false if the center finds the worker stale. */
static bool exchange(worker *self, double samples)
{
    const session_config *config = self->config;
    worker_stats *stats = &self->stats;
    stats_count_time(stats, &stats->counts.compute_seconds);
    optimizer_flush(self->optimizer, self->state.x);
    self->state.samples = (int64_t)stats->counts.unshared;
    self->state.share = samples / (double)config->batch / (double)self->tau;
    self->state.distance = 0;
    self->state.number++;
    self->state.was_last = self->assigned.last;
    bool fresh = self->center->operations->exchange(self->center, &self->state, self->tau);
    if (samples > 0 && fresh) {
        stats->counts.distance = sqrt(self->state.distance);
        stats->counts.exchanges++;
        stats->counts.others_exchanges +=
            config->lockstep && config->method->update_stripe ? config->workers - 1 : 0;
    }
    stats->counts.unshared *= !fresh;
    stats->exchanges++;
    duration_add(&stats->exchange, stats_count_time(stats, &stats->counts.exchange_seconds));
    return fresh;
}

/* What a stale worker did since its last exchange is discarded, and counted. It keeps the spans in its queue.
 */
static void discard_unshared(worker *self)
{
    worker_counts *counts = &self->stats.counts;
    optimizer_forget_direction(self->optimizer);
    counts->rejoins++;
    counts->discarded += counts->unshared;
    counts->unshared = 0;
}

static void rejoin(worker *self)
{
    optimizer_flush(self->optimizer, self->state.x);
    self->rejoined_at = self->center->operations->fetch(self->center, self->state.x);
    anchor_at_x(self);
    discard_unshared(self);
}

void worker_rejoin(worker *self, const void *x, bool lost, error *err)
{
    optimizer_flush(self->optimizer, self->state.x);
    memcpy(self->state.x, x, self->config->bytes);
    anchor_at_x(self);
    if (!lost)
        return;
    discard_unshared(self);
    self->sampler->queue.count = self->sampler->queue.announced = 0;
    if (self->problem->forget_spans)
        self->problem->forget_spans(self->problem->self, err);
}

/* It at most doubles from one exchange to the next, so that the first few, slow ones do no harm. */
static int64_t automatic_tau(const worker *self)
{
    const session_config *config = self->config;
    const worker_stats *stats = &self->stats;
    if (stats->step.seconds == 0)
        return 1;
    double affordable =
        stats->exchange.seconds / stats->step.seconds * (1 / exchange_share(config->workers) - 1);
    double steps_left =
        (double)(config->total - self->assigned.done) / (double)config->batch / config->workers;
    double tau = fmin(fmax(affordable, (double)config->least_tau), (double)config->longest_tau);
    tau = fmin(tau, fmax(steps_left / LAST_EXCHANGES, tau / MOST_TAU_CUT));
    return (int64_t)fmax(1, fmin(ceil(tau), 2 * (double)self->tau));
}

static double learning_rate(const worker *self)
{
    const session_config *config = self->config;
    double total = (double)config->total;
    /* Rows that were claimed before a stall are learned at the rate that the run has come to. */
    int64_t from = MIN(MAX(self->assigned.from, self->rejoined_at), config->total - 1);
    int64_t to = MIN(MAX(self->assigned.to, from + 1), config->total);
    double rate = schedule_learning_rate(&config->learning_rates, (double)from / total, (double)to / total);
    double time_used = (self->stats.timed_until - self->began) / config->max_time;
    return config->cools ? fmin(rate, schedule_ceiling(&config->learning_rates, time_used)) : rate;
}

static void keep_within_bounds(worker *self)
{
    if (!self->problem->caller.bounds)
        return;
    optimizer_flush(self->optimizer, self->state.x);
    bounds_project(self->problem->caller.bounds, self->config->type, self->state.x);
}

static const step_request *make_request(worker *self)
{
    keep_within_bounds(self); /* an exchange may have taken x outside */
    work_queue *queue = &self->sampler->queue;
    while (self->problem->expect && queue->announced < MIN(queue->count, 2))
        self->problem->expect(self->problem->self, &queue->spans[queue->announced++]);
    const span *work = queue->spans;
    int64_t count = MIN(self->config->batch, work->count - work->used);
    span next = {work->first, work->count, work->used + count};
    if (next.used == work->count && self->assigned.next_offset > 0)
        next = (span){work->first + self->assigned.next_offset, work->count, 0};
    self->request = (step_request){self->state.x,
                                   learning_rate(self),
                                   self->number,
                                   self->config->workers,
                                   (int64_t)self->stats.counts.steps,
                                   work,
                                   (size_t)count,
                                   next,
                                   (double)self->assigned.from / (double)self->config->total};
    return &self->request;
}

const step_request *worker_next(worker *self, error *err)
{
    const method *how = self->config->method;
    worker_stats *stats = &self->stats;
    while (self->sampler->operations->next(self->sampler, stats, &self->assigned, err)) {
        if (self->assigned.checked_in && self->center->operations->tend) {
            self->center->operations->tend(self->center, &self->state, self->optimizer, stats);
            stats_count_time(stats, &stats->counts.exchange_seconds);
        }
        bool first = self->since_exchange == 0,
             last = self->since_exchange + 1 >= self->tau || self->assigned.last;
        self->exchange_due = method_exchanges(how) && (how->inside_step ? first : last);
        /* A checkpoint flushes, which rounds; so a deterministic run flushes wherever one could fall. */
        if (first && (self->config->deterministic || how->inside_step))
            optimizer_flush(self->optimizer, self->state.x);
        if (!failed(err) && self->sampler->queue.count > 0)
            return make_request(self);
        worker_step(self, NULL, false, err);
    }
    if (self->assigned.last && !failed(err) && !how->inside_step && stats->counts.unshared > 0 &&
        !exchange(self, stats->counts.unshared))
        rejoin(self);
    stats_count_time(stats, &stats->counts.compute_seconds);
    return NULL;
}

static void diverge(const worker *self, const char *what, error *err)
{
    if (!self->problem->apply_gradient)
        fail(err, EASGD_ERR_DIVERGED,
             "diverged: %s at step %.0f of worker %d; lower your optimizer's learning rate", what,
             self->stats.counts.steps, self->number);
    fail(err, EASGD_ERR_DIVERGED, "diverged: %s at step %.0f of worker %d; lower lr (%g), or set clip", what,
         self->stats.counts.steps, self->number, self->config->learning_rates.peak);
}

static void check_loss(worker *self, const step_result *result, error *err)
{
    worker_counts *counts = &self->stats.counts;
    counts->read_seconds += result->read_seconds;
    self->stats.timed_until += result->read_seconds;
    if (!isfinite(result->loss))
        diverge(self, "the loss is not finite", err);
    else if (counts->steps < EARLY_STEPS)
        counts->early_loss = fmax(counts->early_loss, fabs(result->loss));
    else if (result->loss > RUNAWAY_FACTOR * (1 + counts->early_loss + self->problem->baseline_loss))
        diverge(self, "the loss has grown without bound", err);
}

static void apply_gradient(worker *self, error *err)
{
    update *step = optimizer_begin(self->optimizer, self->state.x, self->request.learning_rate,
                                   (int64_t)self->stats.counts.updates++);
    self->problem->apply_gradient(self->problem->self, step);
    if (!optimizer_finish(self->optimizer))
        diverge(self, "the gradient or the parameters are not finite", err);
}

static void count_step(worker *self, int64_t samples, double loss)
{
    worker_counts *counts = &self->stats.counts;
    work_queue_use(&self->sampler->queue, samples);
    if (counts->steps++ == 0)
        counts->first_loss = loss;
    counts->unshared += (double)samples;
    counts->loss_sum += loss * (double)samples;
    counts->loss_count += (double)samples;
    counts->learning_rate = self->request.learning_rate;
    self->stats.phase_samples += samples;
    self->stats.phase_steps++;
}

void worker_step(worker *self, const step_result *result, bool update_x, error *err)
{
    bool inside = self->config->method->inside_step, fresh = true;
    self->request.x = NULL;
    if (result)
        check_loss(self, result, err);
    int64_t samples = result && !failed(err) ? (int64_t)self->request.count : 0;
    if (self->exchange_due && inside)
        fresh = exchange(self, (double)samples);
    if (samples > 0 && update_x)
        apply_gradient(self, err);
    if (samples > 0) {
        keep_within_bounds(self);
        count_step(self, samples, result->loss);
    }
    if (self->exchange_due && !inside)
        fresh = exchange(self, failed(err) ? 0 : self->stats.counts.unshared);
    if (!fresh)
        rejoin(self);
    if (++self->since_exchange < self->tau)
        return;
    self->since_exchange = 0;
    if (self->config->tau == 0)
        self->tau = automatic_tau(self);
}

worker_report worker_make_report(const worker *self, double clock_origin, const error *err)
{
    const worker_counts *counts = &self->stats.counts;
    worker_report report = {
        .row = {[WORKER_NUMBER] = self->number,
                [WORKER_SECONDS] = self->stats.timed_until - clock_origin,
                [WORKER_STEPS] = counts->steps,
                [WORKER_LOSS] = counts->loss_sum / fmax(counts->loss_count, 1),
                [WORKER_LR] = counts->learning_rate,
                [WORKER_DISTANCE] = counts->distance,
                [WORKER_STALENESS] = counts->others_exchanges / fmax(counts->exchanges, 1),
                [WORKER_TAU] = method_exchanges(self->config->method) ? (double)self->tau : NAN,
                [WORKER_COMPUTE_SECONDS] = counts->compute_seconds,
                [WORKER_EXCHANGE_SECONDS] = counts->exchange_seconds,
                [WORKER_READ_SECONDS] = counts->read_seconds,
                [WORKER_REJOINS] = counts->rejoins,
                [WORKER_DISCARDED_SAMPLES] = counts->discarded},
        .loss_count = counts->loss_count,
        .first_loss = counts->first_loss,
        .phase_samples = self->stats.phase_samples,
        .phase_steps = self->stats.phase_steps,
        .held = work_queue_left(&self->sampler->queue),
        .step_seconds = self->stats.step.seconds,
        .lock_taken_from = self->center->lock_taken_from,
        .failed = failed(err),
        .signalled = stop_requested()};
    for (size_t column = WORKER_SENT_BYTES; column < WORKER_WIDTH; column++)
        report.row[column] = NAN;
    if (self->sampler->operations->fill_report)
        self->sampler->operations->fill_report(self->sampler, &report);
    return report;
}

void worker_reported(worker *self)
{
    worker_counts *counts = &self->stats.counts;
    counts->loss_sum = counts->loss_count = 0;
    if (counts->exchanges > 0)
        counts->exchanges = counts->others_exchanges = 0;
}

exchange_state *worker_state(worker *self)
{
    const session_config *config = self->config;
    if (!method_exchanges(config->method) ||
        (config->tree && !config->lockstep)) /* x then makes the center */
        optimizer_flush(self->optimizer, self->state.x);
    return &self->state;
}
