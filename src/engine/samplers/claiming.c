/* The sampler of free workers. Each checks in at the counters every few steps, to claim positions, to add its
 * work to the run's, and to see whether a halt is called. It never waits for another worker's step. */
#include "base/memory.h"
#include "base/stop.h"
#include "comm/counters.h"
#include "engine/samplers/sampler.h"
#include <math.h>

/* Positions claimed, positions finished, exchanges made, calls for a halt. */
enum { COUNT_CLAIMED, COUNT_DONE, COUNT_EXCHANGES, COUNT_HALT, COUNTERS };

/* The steps between check-ins last this many check-ins, within these bounds in seconds. */
static const double STEPS_PER_CHECK_COST = 40, SHORTEST_GAP = 250e-6, LONGEST_GAP = 0.1;

/* Rank 0 may miss the moment for an evaluation unless they are this many seconds apart, for each worker. */
static const double SHORTEST_EVALUATION_GAP = 2e-3;

typedef struct claiming {
    sampler base;
    counters *counts;
    duration check;
    int64_t exchanges_told, exchanges_seen;
    struct claiming_phase {
        int64_t limit;
        int64_t claimed, done; /* the counters, at the last check-in */
        int64_t samples_told, steps_told, steps_allowed;
        double computed; /* the worker's compute time then */
        progress reported;
        double clock_origin;
    } now;
} claiming;

static void start_phase(sampler *base, const phase *plan, const progress *at)
{
    ((claiming *)base)->now = (struct claiming_phase){.limit = plan->limit,
                                                      .claimed = at->assigned,
                                                      .reported = *at,
                                                      .clock_origin = clock_seconds() - at->seconds};
}

static int64_t steps_per_check(const claiming *self, const worker_stats *stats)
{
    double seconds = fmin(fmax(STEPS_PER_CHECK_COST * self->check.seconds, SHORTEST_GAP), LONGEST_GAP);
    return stats->step.seconds > 0 ? (int64_t)fmax(1, fmin(seconds / stats->step.seconds, 1e6)) : 1;
}

/* Claims shrink towards the end, so that all workers finish together. */
static int64_t claim_size(const session_config *config, int64_t steps, int64_t left)
{
    int64_t fair = left / config->batch / (2 * (int64_t)config->workers);
    if (config->streamed_steps > 0) { /* a short span would mix too few chunks */
        steps = config->streamed_steps;
        fair = MAX(fair, steps / 4);
    }
    return MAX(1, MIN(steps, fair)) * config->batch;
}

/* A stream's spans are too long to be cut at the phase's limit; its phase ends by the positions done. */
static int64_t claim_limit(const session_config *config, int64_t limit)
{
    return config->streamed_steps > 0 ? config->total : limit;
}

/* Returns whether the phase goes on. */
static bool check_in(claiming *self, worker_stats *stats, error *err)
{
    const session_config *config = self->base.config;
    struct claiming_phase *now = &self->now;
    stats_count_time(stats, &stats->counts.compute_seconds);
    if (stats->phase_steps > now->steps_told)
        duration_add(&stats->step, (stats->counts.compute_seconds - now->computed) /
                                       (double)(stats->phase_steps - now->steps_told));
    int64_t limit = claim_limit(config, now->limit), left = limit - now->claimed, before[COUNTERS];
    bool claims = left > 0 && !failed(err) && sampler_is_short(&self->base);
    int64_t amounts[COUNTERS] = {
        [COUNT_CLAIMED] = claims ? claim_size(config, steps_per_check(self, stats), left) : 0,
        [COUNT_DONE] = stats->phase_samples - now->samples_told,
        [COUNT_EXCHANGES] = stats->exchanges - self->exchanges_told,
        [COUNT_HALT] = failed(err) || stop_requested(),
    };
    counters_add_each(self->counts, COUNTERS, amounts, before);
    duration_add(&self->check, stats_count_time(stats, &stats->counts.exchange_seconds));

    int64_t first = before[COUNT_CLAIMED];
    work_queue_add(&self->base.queue,
                   (span){.first = first, .count = MIN(amounts[COUNT_CLAIMED], limit - first)}, err);
    stats->counts.others_exchanges += (double)(before[COUNT_EXCHANGES] - self->exchanges_seen);
    self->exchanges_seen = before[COUNT_EXCHANGES] + amounts[COUNT_EXCHANGES];
    self->exchanges_told = stats->exchanges;
    now->claimed = first + amounts[COUNT_CLAIMED];
    now->done = before[COUNT_DONE] + amounts[COUNT_DONE];
    now->samples_told = stats->phase_samples;
    now->steps_told = stats->phase_steps;
    now->steps_allowed = stats->phase_steps + steps_per_check(self, stats);
    now->computed = stats->counts.compute_seconds;
    return before[COUNT_HALT] + amounts[COUNT_HALT] == 0 && now->done < now->limit &&
           self->base.queue.count > 0;
}

static bool report_is_due(claiming *self, const worker_stats *stats)
{
    struct claiming_phase *now = &self->now;
    double seconds = stats->timed_until - now->clock_origin;
    bool due = !self->base.config->eval_every && stats->counts.loss_count > 0 &&
               point_is_due(self->base.config, now->done - now->reported.samples,
                            seconds - now->reported.seconds, seconds);
    if (due)
        now->reported = (progress){.samples = now->done, .seconds = seconds};
    return due;
}

static bool next(sampler *base, worker_stats *stats, assignment *out, error *err)
{
    claiming *self = (claiming *)base;
    const session_config *config = base->config;
    *out = (assignment){0};
    if (stats->phase_steps >= self->now.steps_allowed || base->queue.count == 0 || failed(err)) {
        if (!check_in(self, stats, err)) {
            out->last = base->queue.count == 0 && self->now.claimed >= config->total;
            return false;
        }
        out->report_due = report_is_due(self, stats);
    }
    /* A stream's span was claimed long ago, so its position says little about the run's. */
    out->from = config->streamed_steps > 0
                    ? self->now.done + (stats->phase_samples - self->now.samples_told) * config->workers
                    : base->queue.spans->first + base->queue.spans->used;
    out->to = out->from + config->batch;
    out->done = self->now.done;
    return true;
}

/* Whether a run is so short, by the objective's costs, that its workers must pause for evaluations. */
static bool pauses_to_evaluate(const session_config *config)
{
    double gap = 1e-9 * config->row_cost * (double)longest_evaluation_gap(config) / config->workers;
    return gap > 0 && gap < SHORTEST_EVALUATION_GAP * config->workers;
}

static phase_plan plan(sampler *base, const finished_phase *last, const trace_timer *timer, progress *at)
{
    const session_config *config = base->config;
    counters *shared = ((claiming *)base)->counts;
    int64_t zeros[COUNTERS] = {0}, counts[COUNTERS], limit = last->plan.limit, gap = config->total;
    counters_add_each(shared, COUNTERS, zeros, counts);
    if (limit > 0) /* the last claims reached past the limit, and were cut there */
        at->assigned = MAX(at->assigned, MIN(counts[COUNT_CLAIMED], claim_limit(config, limit)));
    int64_t resets[COUNTERS] = {[COUNT_CLAIMED] = at->assigned - counts[COUNT_CLAIMED],
                                [COUNT_DONE] = at->samples - counts[COUNT_DONE],
                                [COUNT_HALT] = -counts[COUNT_HALT]};
    counters_add_each(shared, COUNTERS, resets, counts);
    bool due = false;
    if (config->eval_every) {
        gap = MIN(config->eval_every, divide_up(config->total, config->batch)) * config->batch;
        due = limit > 0 && at->samples >= limit;
    } else if (pauses_to_evaluate(config)) {
        gap = longest_evaluation_gap(config);
        due = at->samples >= next_forced_evaluation(config, timer);
    }
    return (phase_plan){{.limit = MIN((at->samples / gap + 1) * gap, config->total)}, due, due};
}

static int64_t count_done(sampler *base) { return counters_add(((claiming *)base)->counts, COUNT_DONE, 0); }

static void halt(sampler *base) { counters_add(((claiming *)base)->counts, COUNT_HALT, 1); }

static void release(sampler *base) { counters_free(((claiming *)base)->counts); }

static const sampler_operations operations = {start_phase, next, .plan = plan, count_done, halt, release};

sampler *claiming_sampler_create(const comm *world, const session_config *config, error *err)
{
    claiming *self = allocate(1, sizeof *self, err);
    counters *counts = NULL;
    if (counters_create(world, COUNTERS, config->shared, &counts, err) != EASGD_OK) {
        free(self);
        return NULL;
    }
    *self = (claiming){{&operations, config, {0}}, .counts = counts};
    return &self->base;
}
