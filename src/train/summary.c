/* The errors of targets in the user's units. Those of one plain target follow from its loss. */
#include "train/summary.h"

#include "base/memory.h"
#include "predict/target_metrics.h"
#include <stdio.h>

enum { TRAINING_ROWS = 10000, VALIDATION_ROWS = 100000, SCORED_VALUES = 1 << 16 };

/* A new object with the figures of a sample; empty after a failure. */
static json_t *measure_errors(fitting *fit, dataset *data, size_t wanted, const void *x)
{
    const model_config *config = &fit->prepared->config;
    size_t outputs = model_config_outputs(config), most = MAX(SCORED_VALUES / outputs, 1);
    error err = {0};
    batch sample = {0};
    json_t *figures = json_object();
    target_metrics sums = target_metrics_start(config, &err);
    double *predictions = allocate(most, outputs * sizeof *predictions, &err);
    dataset_sample(data, wanted, &sample, &err);
    for (size_t first = 0; first < sample.count && !failed(&err); first += most) {
        batch part = {sample.block, sample.rows + first, MIN(sample.count - first, most)};
        model_evaluate(fit->model, &part, x, &(model_score){0}, predictions);
        target_metrics_add(&sums, &part, predictions);
    }
    comm alone = comm_solo();
    if (!failed(&err))
        target_metrics_summarise(&alone, &sums, figures);
    target_metrics_free(&sums);
    free(predictions);
    return figures;
}

static void add_errors(json_t *figures, const char *prefix, json_t *summary)
{
    static const char *const keys[] = {"rmse", "r2", "relative_error"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char name[NUMBER_TEXT_SIZE];
        snprintf(name, sizeof name, "%s_%s", prefix, keys[i]);
        json_object_set(summary, name, json_object_get(figures, keys[i]));
    }
    json_object_set(summary, "outputs", json_object_get(figures, "outputs"));
    json_decref(figures);
}

void summarise_fit(fitting *fit, const void *x, const scores *model_scores, json_t *summary)
{
    const problem *prepared = fit->prepared;
    const model_config *config = &prepared->config;
    json_object_set_new(summary, "baseline_loss", json_real(prepared->baseline));
    json_object_set_new(summary, "tuning_seconds", json_real(prepared->tuning_seconds));
    if (!model_config_has_targets(config))
        return;
    const target_moments *first = prepared->facts->targets;
    if (config->loss == LOSS_SQUARED && model_config_outputs(config) == 1 && config->targets->floor == 0 &&
        !spans_decades(first->least > 0, first->mean, first->log_mean)) {
        json_object_set_new(summary, "train_rmse", json_real(sqrt(2 * model_scores->train_loss)));
        json_object_set_new(summary, "train_r2",
                            json_real(1 - model_scores->train_loss / prepared->baseline));
        json_object_set_new(summary, "validation_rmse", json_real(sqrt(2 * model_scores->validation_loss)));
        return;
    }
    add_errors(measure_errors(fit, prepared->data, TRAINING_ROWS, x), "train", summary);
    if (prepared->validation)
        add_errors(measure_errors(fit, prepared->validation, VALIDATION_ROWS, x), "validation", summary);
}
