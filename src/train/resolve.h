/* Between the options and the automatic settings: reads what was given into typed values, and records what is
 * chosen. Nothing here is collective or reads a row. */
#pragma once

#include "train/architecture.h"
#include "train/targets.h"

/* Refuses options that contradict each other. */
void resolve_check(const settings *s, error *err);

/* Makes the settings name the model of an earlier run, and refuses another. */
easgd_status resolve_warm_start(settings *s, const model_config *earlier, error *err);

/* Refuses layers that are not that run's. */
easgd_status resolve_same_network(const settings *s, const model_config *earlier, const model_config *now,
                                  error *err);

augmentation resolve_augmentation(const settings *s, error *err);

bool asks_for_network(const settings *s);

/* Whether the model reads a category as its code, and not as indicator features. */
bool takes_codes(const settings *s);

/* Whether --model cnn is to choose its layers and what goes with them. */
bool recipe_is_automatic(const settings *s);

/* What the labels must be for the model that was asked for, if one was. */
label_kind resolve_labels(const settings *s);

/* As in train/networks/early_stopping.h, where the length of a network's run is open. The first is for
 * data_request.
 */
int64_t resolve_stopping_rows(const settings *s, const schema *columns, int64_t rows);
int resolve_folds(const settings *s, int64_t rows);

/* Completes model, its layers, activation and refine. Fills in the config but for its scaling. */
easgd_status resolve_model(settings *s, const schema *columns, const statistics *facts, element_type stored,
                           model_config *out, error *err);

/* The end of that, for a config that was made elsewhere. Refuses options that the model has no use for. */
void resolve_record_model(settings *s, const model_config *config, error *err);

/* By --model, or by an option that only that model has. */
bool asks_for_factors(const settings *s);

const char *implied_optimizer(const settings *s, const char *otherwise);

/* Whether l2 is left to cross-validation. */
bool l2_is_automatic(const settings *s);

/* Completes optimizer, its constants and precondition, once l2 is there. */
optimizer_config resolve_optimizer(settings *s, const model_config *config, const statistics *facts,
                                   error *err);

target_request target_request_of(const settings *s);
scaling_config scaling_config_of(const settings *s);
method_traits method_traits_of(const settings *s, int workers);
hyperparameters hyperparameters_of(const settings *s);
void record_hyperparameters(settings *s, hyperparameters chosen);

/* Completes stop-holdout and eval-every. A run that keeps its best center evaluates it once an epoch, and
 * more often if it has few. */
void resolve_evaluations(settings *s, int64_t rows, int64_t stopping);

/* A search gets the choices that train makes when it is given a learning rate. */
static inline bool learning_rate_is_automatic(const settings *s)
{
    return s->command == FOR_TRAIN && !s->has.lr;
}

static inline void shorten_run(settings *s, int divisor)
{
    s->epochs /= divisor;
    s->steps = (s->steps + divisor - 1) / divisor;
}

static inline bool length_is_automatic(const settings *s) { return !s->has.epochs && !s->has.steps; }

/* Whether each member of an ensemble leaves out rows to stop on, since no other rows are there for that. */
static inline bool uses_folds(const settings *s)
{
    return s->ensemble > 1 && s->stop_holdout == 0 && !s->has.patience;
}
