/* The spacing and the budget of evaluations. */
#include "engine/trace_timer.h"

#include "base/memory.h"
#include <math.h>

/* Evaluation gets this share of the time, and an allowance that gives the shortest runs a curve too. It is
 * paid for afterwards, so that the first comes early, where the loss falls fastest. */
static const double TIME_SHARE = 0.035, ALLOWANCE = 2e-3;

bool point_is_due(const session_config *config, int64_t positions, double seconds, double now)
{
    return positions >= divide_up(config->total, TRACE_POINTS) ||
           (seconds >= 1 && seconds >= now / TRACE_POINTS);
}

/* In whole rounds, so that a pause cuts no batch short. */
int64_t longest_evaluation_gap(const session_config *config)
{
    int64_t round = config->batch * config->workers;
    return MAX(config->total / FEWEST_EVALUATIONS / round, 1) * round;
}

int64_t next_forced_evaluation(const session_config *config, const trace_timer *timer)
{
    int64_t gap = longest_evaluation_gap(config);
    return (timer->evaluated.samples / gap + 1) * gap;
}

bool can_afford_evaluation(const trace_timer *timer, double now)
{
    return timer->evaluation_seconds <= TIME_SHARE * (now - timer->began) + ALLOWANCE;
}

int64_t affordable_evaluations(const session_config *config)
{
    double budget = TIME_SHARE * config->row_cost * (double)config->total + 1e9 * ALLOWANCE;
    return (int64_t)fmax(FEWEST_EVALUATIONS, fmin(budget / fmax(config->evaluation_cost, 1), 1e15));
}
