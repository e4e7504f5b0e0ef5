/* The rules that end a run early. */
#include "engine/stopping/stopping.h"
#include <math.h>

/* With stop-holdout, a run ends once its held-out loss is this many times the best, and it has gone on since
 * the best for as long as before it and for this share of its length. */
static const double OVERFIT_FACTOR = 1.05, OVERFIT_WAIT = 0.25;

static bool monitor_asks(const stopping_config *rules, stopping_state *state, const evaluated_center *latest)
{
    (void)state;
    return rules->monitor && rules->monitor(rules->monitor_self, latest);
}

static bool is_on_target(const stopping_config *rules, stopping_state *state, const evaluated_center *latest)
{
    (void)state;
    const scores *found = &latest->scores;
    return (isnan(found->validation_loss) ? found->train_loss : found->validation_loss) <=
               rules->target_loss ||
           found->validation_accuracy >= rules->target_accuracy;
}

static bool has_lost_patience(const stopping_config *rules, stopping_state *state,
                              const evaluated_center *latest)
{
    double waited = (double)latest->at.samples - state->best_samples;
    if (rules->patience > 0)
        return waited >= (double)rules->patience;
    return rules->holds_out && deciding_loss(latest) > OVERFIT_FACTOR * state->best_loss &&
           waited >= fmax(state->best_samples, OVERFIT_WAIT * (double)rules->total);
}

/* Closes the window if it is full, and says whether its loss was close to the last one's. */
static bool has_levelled(const stopping_config *rules, stopping_state *state, const evaluated_center *latest)
{
    if (rules->min_change == 0 || (double)latest->at.steps - state->window_start < (double)rules->window)
        return false;
    double loss = state->window_sum / state->window_count, last = state->last_window_loss;
    bool warm =
        state->window_start >= rules->warmup_steps; /* before, a low learning rate holds the loss still */
    state->last_window_loss = loss;
    stopping_rewind(state, &latest->at);
    return warm && fabs(loss - last) <= rules->min_change * fabs(last);
}

const stopping_rule stopping_monitor = {{"monitor", "finished", .early = true}, true, monitor_asks};
const stopping_rule stopping_target = {{"target", "finished", .early = true}, true, is_on_target};
const stopping_rule stopping_patience = {{"patience", "finished", .early = true}, false, has_lost_patience};
const stopping_rule stopping_min_change = {{"min-change", "finished", .early = false}, false, has_levelled};
