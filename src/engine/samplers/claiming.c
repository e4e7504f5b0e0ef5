/* The sampler of free workers that claim their positions from a counter on rank 0. */
#include "base/memory.h"
#include "base/stop.h"
#include "comm/counters.h"
#include "engine/samplers/free_phase.h"
#include <math.h>
#include <string.h>

/* Positions claimed, positions finished, exchanges made, calls for a halt, and the phase's number. On one
 * host, a record for each worker follows: its held_work, and the phase that this is of. */
enum { COUNT_CLAIMED, COUNT_DONE, COUNT_EXCHANGES, COUNT_HALT, COUNT_PHASE, COUNTERS };
enum { HELD_COUNTERS = sizeof(held_work) / sizeof(int64_t), RECORD_COUNTERS = 16 };

/* The steps between check-ins last this many check-ins, within these bounds in seconds. */
static const double STEPS_PER_CHECK_COST = 40, SHORTEST_GAP = 250e-6, LONGEST_GAP = 0.1;

typedef struct claiming {
    sampler base;
    counters *counts;
    int worker;
    duration check;
    int64_t exchanges_told, exchanges_seen;
    int64_t claimed; /* by all, at the last check-in */
    free_phase now;
} claiming;

static void start_phase(sampler *base, const phase *plan, const progress *at)
{
    ((claiming *)base)->now = free_phase_start(plan, at);
    ((claiming *)base)->claimed = at->assigned;
}

static size_t record_of(int worker) { return (size_t)(worker + 1) * RECORD_COUNTERS; }

static void publish_held(claiming *self, const worker_stats *stats)
{
    int64_t record[HELD_COUNTERS + 1] = {[HELD_COUNTERS] = self->now.plan.number};
    held_work held = held_work_of(&self->base, stats);
    memcpy(record, &held, sizeof held);
    counters_store(self->counts, record_of(self->worker), COUNT_OF(record), record);
}

/* Returns whether the phase goes on. */
static bool check_in(claiming *self, worker_stats *stats, assignment *out, error *err)
{
    const session_config *config = self->base.config;
    free_phase *now = &self->now;
    free_phase_time_steps(now, stats);
    if (config->shared && counters_add(self->counts, COUNT_PHASE, 0) != now->plan.number)
        return false; /* the run has gone on without this worker */
    int64_t steps = steps_lasting(
        stats, fmin(fmax(STEPS_PER_CHECK_COST * self->check.seconds, SHORTEST_GAP), LONGEST_GAP));
    int64_t limit = assignment_limit(config, &now->plan), left = limit - self->claimed, before[COUNT_PHASE];
    bool claims = left > 0 && !failed(err) && sampler_is_short(&self->base);
    int64_t amounts[COUNT_PHASE] = {
        [COUNT_CLAIMED] = claims ? share_of_rest(config, steps, 1, left) : 0,
        [COUNT_DONE] = stats->phase_samples - now->samples_told,
        [COUNT_EXCHANGES] = stats->exchanges - self->exchanges_told,
        [COUNT_HALT] = failed(err) || stop_requested(),
    };
    counters_add_each(self->counts, COUNT_PHASE, amounts, before);
    int64_t first = before[COUNT_CLAIMED];
    work_queue_add(&self->base.queue,
                   (span){.first = first, .count = MIN(amounts[COUNT_CLAIMED], limit - first)}, err);
    if (config->shared)
        publish_held(self, stats);
    duration_add(&self->check, stats_count_time(stats, &stats->counts.exchange_seconds));

    stats->counts.others_exchanges += (double)(before[COUNT_EXCHANGES] - self->exchanges_seen);
    self->exchanges_seen = before[COUNT_EXCHANGES] + amounts[COUNT_EXCHANGES];
    self->exchanges_told = stats->exchanges;
    self->claimed = first + amounts[COUNT_CLAIMED];
    now->done = before[COUNT_DONE] + amounts[COUNT_DONE];
    free_phase_checked_in(now, config, stats, steps, out);
    out->last = self->base.queue.count == 0 && self->claimed >= config->total;
    return before[COUNT_HALT] + amounts[COUNT_HALT] == 0 && now->done < now->plan.limit &&
           self->base.queue.count > 0;
}

static bool next(sampler *base, worker_stats *stats, assignment *out, error *err)
{
    claiming *self = (claiming *)base;
    *out = (assignment){0};
    if (check_in_is_due(&self->now, base, stats, err) && !check_in(self, stats, out, err))
        return false;
    free_phase_assign(&self->now, base, stats, out);
    return true;
}

static phase_plan plan(sampler *base, const finished_phase *last, const trace_timer *timer, progress *at)
{
    claiming *self = (claiming *)base;
    int64_t zeros[COUNTERS] = {0}, counts[COUNTERS];
    counters_add_each(self->counts, COUNTERS, zeros, counts);
    if (last->plan.limit > 0) /* the last claims reached past the limit, and were cut there */
        at->assigned =
            MAX(at->assigned, MIN(counts[COUNT_CLAIMED], assignment_limit(base->config, &last->plan)));
    phase_plan out = free_phase_plan(base->config, &last->plan, timer, at);
    int64_t resets[COUNTERS] = {[COUNT_CLAIMED] = at->assigned - counts[COUNT_CLAIMED],
                                [COUNT_DONE] = at->samples - counts[COUNT_DONE],
                                [COUNT_HALT] = -counts[COUNT_HALT],
                                [COUNT_PHASE] = out.next.number - counts[COUNT_PHASE]};
    counters_add_each(self->counts, COUNTERS, resets, counts);
    return out;
}

static int64_t count_done(sampler *base, error *err)
{
    (void)err;
    return counters_add(((claiming *)base)->counts, COUNT_DONE, 0);
}

static void halt(sampler *base, error *err)
{
    (void)err;
    counters_add(((claiming *)base)->counts, COUNT_HALT, 1);
}

static held_work held_by(sampler *base, int worker)
{
    counters *counts = ((claiming *)base)->counts;
    int64_t record[HELD_COUNTERS + 1] = {0};
    held_work held = {0};
    for (size_t i = 0; base->config->shared && i < COUNT_OF(record); i++)
        record[i] = counters_add(counts, record_of(worker) + i, 0);
    memcpy(&held, record, sizeof held);
    if (record[HELD_COUNTERS] != counters_add(counts, COUNT_PHASE, 0))
        held = (held_work){0};
    return held;
}

static void release(sampler *base) { counters_free(((claiming *)base)->counts); }

static const sampler_operations operations = {start_phase, next,    .plan = plan, count_done,
                                              halt,        held_by, release};

sampler *claiming_sampler_create(const comm *world, const session_config *config, int worker, error *err)
{
    claiming *self = allocate(1, sizeof *self, err);
    counters *counts = NULL;
    if (counters_create(world, record_of(config->shared ? config->workers : 0), config->shared, &counts,
                        err) != EASGD_OK) {
        free(self);
        return NULL;
    }
    *self = (claiming){{&operations, config, {0}}, counts, worker, .claimed = 0};
    return &self->base;
}
