/* Corrects the automatic learning rate of a small problem by trying it. */
#include "train/learning_rate_probe.h"

#include "train/fit.h"

#include <math.h>

enum { MOST_MOVES = 6 };

static const double MOVE = 3;
static const double LEAST_GAIN = 2e-4; /* share of the objective */
static const double CLOSE_ENOUGH =
    1e-3; /* share of the baseline that a separable problem need not go under */

settings probe_settings(const settings *s)
{
    settings plain = *s;
    option_flags *has = &plain.has;
    has->max_time = has->patience = has->target_loss = has->target_accuracy = has->min_change = false;
    has->refine = plain.trace_parameters = false;
    plain.stop_holdout = 0;
    return plain;
}

settings lone_probe_settings(const settings *s, int64_t steps)
{
    settings plain = probe_settings(s);
    option_flags *has = &plain.has;
    has->method = has->alpha = has->rho = has->tau = has->transport = has->epochs = false;
    has->steps = has->eval_every = true;
    plain.steps = plain.eval_every = steps;
    plain.given = (option_flags){0};
    plain.deterministic = true;
    return plain;
}

/* Infinite if the fit diverges, or if a signal stops it; the run itself will then meet that signal. */
static double final_objective(problem *prepared, settings *s, double learning_rate, error *err)
{
    comm alone = comm_solo();
    session_result result = {0};
    error trouble = {0};
    s->lr = learning_rate;
    problem_fit(prepared, &alone, s, &(session_setup){0}, &result, &trouble);
    double value = failed(&trouble) ? INFINITY : result.figures.objective;
    if (failed(&trouble) && trouble.status != EASGD_ERR_DIVERGED && trouble.status != EASGD_STOPPED)
        fail(err, trouble.status, "%s", trouble.message);
    session_result_free(&result);
    return value;
}

probe_result probe_learning_rate(problem *prepared, const settings *s, int64_t steps, error *err)
{
    problem unvalidated = *prepared;
    unvalidated.validation = NULL;
    settings plain = lone_probe_settings(s, steps);
    double learning_rate = s->lr, best = final_objective(&unvalidated, &plain, learning_rate, err);
    double move = MOVE, gain = 0, enough = s->l2 > 0 ? 0 : CLOSE_ENOUGH * prepared->baseline;
    for (int moves = 0; moves < MOST_MOVES && best > enough && !failed(err); moves++) {
        double value = final_objective(&unvalidated, &plain, learning_rate * move, err);
        if (value < best * (1 - LEAST_GAIN)) {
            gain = move > 1 ? 1 - value / best : 0;
            best = value;
            learning_rate *= move;
        } else if (moves == 0 && value > best * (1 + LEAST_GAIN)) {
            move = 1 / MOVE;
        } else {
            break;
        }
    }
    return (probe_result){learning_rate, gain};
}
