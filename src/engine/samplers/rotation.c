/* The sampler of a run in lockstep. In a round each worker takes one step, and a phase is a number of rounds.
 */
#include "base/memory.h"
#include "engine/samplers/sampler.h"
#include <math.h>

/* A phase is long enough that sync points cost little, and short enough to answer a signal in time. */
static const double PHASE_PER_SYNC = 100, LONGEST_PHASE = 0.05, LONGEST_SOLO_PHASE = 0.005,
                    LONGEST_TREE_PHASE = 0.25;

/* A deterministic run has a point in its trace about this often, by the objective's costs. */
static const double POINT_GAP_NS = 2e9, MOST_POINTS = 1e4;

typedef struct rotation {
    sampler base;
    int worker;
    int64_t assigned;     /* to all workers */
    phase left;           /* of this phase */
    int64_t from;         /* the first position of the next round */
    double round_seconds; /* on rank 0 */
} rotation;

static int64_t round_positions(const session_config *config) { return config->workers * config->batch; }

/* The length of the spans that are handed out when `left` positions are unassigned. */
static int64_t span_length(const session_config *config, int64_t left)
{
    int64_t steps = MAX(config->streamed_steps, 1), round = round_positions(config);
    return (left >= steps * round ? steps : divide_up(left, round)) * config->batch;
}

static int64_t share_of(int64_t left, int64_t length, int worker)
{
    return MAX(0, MIN(length, left - worker * length));
}

/* Hands one span to every worker, and keeps this one's. */
static void assign_spans(rotation *self, error *err)
{
    const session_config *config = self->base.config;
    int64_t first = self->assigned, left = config->total - first, length = span_length(config, left);
    self->assigned += MIN(left, config->workers * length);
    work_queue_add(
        &self->base.queue,
        (span){.first = first + self->worker * length, .count = share_of(left, length, self->worker)}, err);
}

static void start_phase(sampler *base, const phase *plan, const progress *at)
{
    rotation *self = (rotation *)base;
    self->left = *plan;
    self->from = at->origin + at->rounds * round_positions(base->config);
}

static bool next(sampler *base, worker_stats *stats, assignment *out, error *err)
{
    (void)stats;
    rotation *self = (rotation *)base;
    *out = (assignment){.from = self->from, .to = self->from + round_positions(base->config)};
    if (self->left.rounds == 0)
        return false;
    while (!failed(err) && sampler_is_short(base) && self->assigned < base->config->total)
        assign_spans(self, err);
    self->from = out->to;
    out->next_offset = base->queue.count ? base->config->workers * base->queue.spans->count : 0;
    out->last = --self->left.rounds == 0 && self->left.last;
    return true;
}

static void fill_report(const sampler *base, worker_report *report)
{
    const rotation *self = (const rotation *)base;
    const session_config *config = base->config;
    int64_t left = config->total - self->assigned;
    report->assigned = self->assigned;
    for (size_t i = 0; i < base->queue.count; i++)
        report->rounds_left +=
            divide_up(base->queue.spans[i].count - base->queue.spans[i].used, config->batch);
    if (left == 0)
        return;
    int64_t length = span_length(config, left), rest = left % (config->workers * length);
    report->rounds_left += left / (config->workers * length) * (length / config->batch) +
                           divide_up(share_of(rest, span_length(config, rest), self->worker), config->batch);
}

static void catch_up(sampler *base, const progress *at, error *err)
{
    while (((rotation *)base)->assigned < at->assigned && !failed(err))
        assign_spans((rotation *)base, err);
}

/* A run whose trace must not depend on the clock reports every so many rounds, and evaluates at every so many
 * reports. Zero for any other run. */
typedef struct fixed_interval {
    int64_t rounds, reports;
} fixed_interval;

static fixed_interval find_interval(const session_config *config)
{
    if (config->eval_every)
        return (fixed_interval){divide_up(config->eval_every, config->workers), 1};
    if (!config->deterministic)
        return (fixed_interval){0};
    double nanoseconds = config->row_cost * (double)config->total / config->workers;
    int64_t points = (int64_t)fmin(fmax(TRACE_POINTS, nanoseconds / POINT_GAP_NS), MOST_POINTS);
    int64_t all = divide_up(config->total, round_positions(config)), rounds = divide_up(all, points);
    if (config->row_cost > 0)
        rounds = divide_up(rounds, config->tau) * config->tau;
    return (fixed_interval){rounds, divide_up(divide_up(all, rounds), affordable_evaluations(config))};
}

/* By the clock: up to the trace's next point, within the bounds on a phase. */
static int64_t timely_rounds(const rotation *self, bool has_interval, double sync_seconds)
{
    const session_config *config = self->base.config;
    if (self->round_seconds == 0)
        return 1;
    double to_point = (double)divide_up(divide_up(config->total, TRACE_POINTS), round_positions(config)) *
                      self->round_seconds;
    double seconds =
        fmin(has_interval ? INFINITY : fmax(to_point * (1 + 1e-9), PHASE_PER_SYNC * sync_seconds),
             config->tree       ? LONGEST_TREE_PHASE
             : sync_seconds > 0 ? LONGEST_PHASE
                                : LONGEST_SOLO_PHASE);
    return (int64_t)fmax(1, fmin(seconds / self->round_seconds, 1e12));
}

static phase_plan plan(sampler *base, const finished_phase *last, const trace_timer *timer, progress *at)
{
    rotation *self = (rotation *)base;
    const session_config *config = base->config;
    fixed_interval every = find_interval(config);
    phase_plan out = {0};
    if (last->plan.rounds > 0)
        self->round_seconds = fmax(last->seconds, 1e-7) / (double)last->plan.rounds;
    at->rounds += last->plan.rounds;
    int64_t rounds = timely_rounds(self, every.rounds > 0, last->sync_seconds);
    /* A checkpoint may fall only where a deterministic worker flushes; a callback's steps never need to. */
    if (config->deterministic && config->row_cost > 0)
        rounds = divide_up(at->rounds + rounds, config->tau) * config->tau - at->rounds;
    if (every.rounds) {
        out.report = last->plan.rounds > 0 && at->rounds % every.rounds == 0;
        out.evaluate = out.report && at->rounds / every.rounds % every.reports == 0;
        rounds = MIN(rounds, every.rounds - at->rounds % every.rounds);
    } else {
        int64_t gap = longest_evaluation_gap(config);
        bool forced = at->samples >= next_forced_evaluation(config, timer);
        out.report = forced || point_is_due(config, at->samples - timer->reported.samples,
                                            at->seconds - timer->reported.seconds, at->seconds);
        out.evaluate = forced || (out.report && can_afford_evaluation(timer, clock_seconds()));
        rounds = MIN(rounds, divide_up(gap - at->samples % gap, round_positions(config)));
    }
    out.next = (phase){.rounds = MIN(rounds, last->rounds_left), .last = rounds >= last->rounds_left};
    return out;
}

static const sampler_operations operations = {start_phase, next, fill_report, catch_up, plan, .halt = NULL};

sampler *rotation_sampler_create(const session_config *config, int worker, const progress *at, error *err)
{
    rotation *self = allocate(1, sizeof *self, err);
    if (self)
        *self = (rotation){{&operations, config, {0}}, worker, at->assigned, .from = 0};
    return (sampler *)self;
}
