/* The timing of check-ins and reports, and the length of a free phase. */
#include "engine/samplers/free_phase.h"

#include "base/memory.h"
#include <math.h>

/* Rank 0 may miss the moment for an evaluation unless they are this many seconds apart, for each worker. */
static const double SHORTEST_EVALUATION_GAP = 2e-3;

free_phase free_phase_start(const phase *plan, const progress *at)
{
    return (free_phase){*plan, at->samples, .reported = *at, .clock_origin = clock_seconds() - at->seconds};
}

void free_phase_time_steps(const free_phase *now, worker_stats *stats)
{
    stats_count_time(stats, &stats->counts.compute_seconds);
    if (stats->phase_steps > now->steps_told)
        duration_add(&stats->step, (stats->counts.compute_seconds - now->computed) /
                                       (double)(stats->phase_steps - now->steps_told));
}

int64_t steps_lasting(const worker_stats *stats, double seconds)
{
    return stats->step.seconds > 0 ? (int64_t)fmax(1, fmin(seconds / stats->step.seconds, 1e9)) : 1;
}

void free_phase_checked_in(free_phase *now, const session_config *config, const worker_stats *stats,
                           int64_t steps, assignment *out)
{
    double seconds = stats->timed_until - now->clock_origin;
    now->samples_told = stats->phase_samples;
    now->steps_told = stats->phase_steps;
    now->steps_allowed = stats->phase_steps + steps;
    now->computed = stats->counts.compute_seconds;
    out->checked_in = true;
    out->report_due =
        !config->eval_every && stats->counts.loss_count > 0 &&
        point_is_due(config, now->done - now->reported.samples, seconds - now->reported.seconds, seconds);
    if (out->report_due)
        now->reported = (progress){.samples = now->done, .seconds = seconds};
}

void free_phase_assign(const free_phase *now, const sampler *owner, const worker_stats *stats,
                       assignment *out)
{
    const session_config *config = owner->config;
    int64_t position = owner->queue.spans->first + owner->queue.spans->used;
    /* A stream's span was given out long ago, so its position says little about the run's; nor does that of a
     * span which a lost worker left. */
    out->from = config->streamed_steps > 0
                    ? now->done + (stats->phase_samples - now->samples_told) * config->workers
                    : MAX(position, now->reported.samples);
    out->to = out->from + config->batch;
    out->done = now->done;
}

int64_t share_of_rest(const session_config *config, int64_t steps, int64_t fewest, int64_t left)
{
    int64_t fair = left / config->batch / (2 * (int64_t)config->workers);
    if (config->streamed_steps > 0) { /* a short span would mix too few chunks */
        steps = config->streamed_steps;
        fewest = steps / 4;
    }
    return MAX(1, MIN(steps, MAX(fair, fewest))) * config->batch;
}

/* Whether a run is so short, by the objective's costs, that its workers must pause for evaluations. */
static bool pauses_to_evaluate(const session_config *config)
{
    double gap = 1e-9 * config->row_cost * (double)longest_evaluation_gap(config) / config->workers;
    return !config->tree && gap > 0 && gap < SHORTEST_EVALUATION_GAP * config->workers;
}

phase_plan free_phase_plan(const session_config *config, const phase *last, const trace_timer *timer,
                           const progress *at)
{
    static int64_t phases; /* of this process, so that no two have the same number */
    int64_t gap = config->total;
    bool due = false;
    if (config->eval_every) {
        gap = MIN(config->eval_every, divide_up(config->total, config->batch)) * config->batch;
        due = last->limit > 0 && at->samples >= last->limit;
    } else if (pauses_to_evaluate(config)) {
        gap = longest_evaluation_gap(config);
        due = at->samples >= next_forced_evaluation(config, timer);
    }
    return (phase_plan){
        {.limit = MIN((at->samples / gap + 1) * gap, config->total), .number = ++phases}, due, due};
}

held_work held_work_of(const sampler *owner, const worker_stats *stats)
{
    held_work held = {stats->phase_samples, stats->phase_steps, {{0}}};
    for (size_t i = 0; i < MIN(owner->queue.count, HELD_SPANS); i++)
        held.spans[i] = owner->queue.spans[i];
    return held;
}
