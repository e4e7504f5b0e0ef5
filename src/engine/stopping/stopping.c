/* Divergence, the best center so far, and the asking of the rules. */
#include "engine/stopping/stopping.h"

#include "base/memory.h"
#include <math.h>

/* A center is good up to this many times the reference loss, and past saving at the second figure. */
static const double GOOD_FACTOR = 3, HOPELESS_FACTOR = 1e6;

#define LIST_RULE(id) &stopping_##id,
#define LIST_REASON(id) &stopping_##id.reason,
static const stopping_rule *const all_rules[] = {STOPPING_RULES(LIST_RULE)};
static const stop_reason *const all_reasons[] = {
    NULL,         &stop_completed, &stop_not_converged, &stop_worse_than_constant,  &stop_max_time,
    &stop_signal, &stop_diverged,  &stop_error,         STOPPING_RULES(LIST_REASON)};

int stop_reason_number(const stop_reason *reason)
{
    int number = 0;
    while (number + 1 < (int)COUNT_OF(all_reasons) && all_reasons[number] != reason)
        number++;
    return number;
}

const stop_reason *stop_reason_of(int number) { return all_reasons[number]; }

stopping_state stopping_start(void)
{
    return (stopping_state){NAN, NAN, NAN, .last_window_loss = NAN, .model = {NAN, NAN, NAN}};
}

void stopping_add_losses(stopping_state *state, double mean, double count)
{
    state->window_sum += mean * count;
    state->window_count += count;
}

void stopping_rewind(stopping_state *state, const progress *at)
{
    state->window_start = (double)at->steps;
    state->window_sum = state->window_count = 0;
    state->best_samples = fmin(state->best_samples, (double)at->samples);
}

double deciding_loss(const evaluated_center *latest)
{
    const scores *found = &latest->scores;
    return !isnan(latest->stopping_loss)    ? latest->stopping_loss
           : !isnan(found->validation_loss) ? found->validation_loss
                                            : found->train_loss;
}

/* Whether the center is fit to be the run's model. */
static bool is_good(const stopping_config *rules, double reference, const evaluated_center *latest,
                    error *err)
{
    double loss = latest->scores.train_loss;
    long long step = latest->at.steps;
    bool measured = rules->baseline_loss > 0; /* the loss is the center's own, and has a scale */
    if (!isfinite(loss) || !latest->finite)
        fail(err, EASGD_ERR_DIVERGED,
             "diverged: the center or its loss is not finite at step %lld; lower lr (%g)", step,
             rules->learning_rate);
    else if (measured && loss > (latest->final ? GOOD_FACTOR : HOPELESS_FACTOR) * reference)
        fail(err, EASGD_ERR_DIVERGED, "diverged: the loss rose from %.4g to %.4g by step %lld; lower lr (%g)",
             reference, loss, step, rules->learning_rate);
    /* The first loss of the workers may be small by chance, but one that falls is not running away. */
    bool falling = !measured && loss < latest->previous_loss;
    return latest->final || falling || loss <= GOOD_FACTOR * reference;
}

stop_decision stopping_check(const stopping_config *rules, stopping_state *state,
                             const evaluated_center *latest, error *err)
{
    if (isnan(state->reference_loss))
        state->reference_loss = fmax(fabs(latest->scores.train_loss), rules->baseline_loss);
    bool good = is_good(rules, state->reference_loss, latest, err);
    bool best = good && !(deciding_loss(latest) >= state->best_loss);
    if (failed(err))
        return (stop_decision){stop_reason_of_failure(err), false};
    if (best) {
        state->best_loss = deciding_loss(latest);
        state->best_samples = (double)latest->at.samples;
    }
    stop_decision decision = {NULL, keeps_best(rules) ? best : good};
    for (size_t i = 0; i < COUNT_OF(all_rules) && !decision.reason; i++)
        if (all_rules[i]->is_met(rules, state, latest))
            decision =
                (stop_decision){&all_rules[i]->reason, decision.is_model || all_rules[i]->takes_latest};
    if (decision.is_model)
        state->model = latest->scores;
    return decision;
}
