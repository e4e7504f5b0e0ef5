/* How well predictions match each target, in the user's units, with each row counted by its weight. */
#pragma once

#include "comm/comm.h"
#include "predict/model_config.h"

typedef struct target_metrics {
    const model_config *config;
    double rows, weight;
    double loss; /* as in model_score; the caller adds to it */
    struct error_sums *outputs;
} target_metrics;

/* Whether a target with that mean and mean logarithm is better told by its relative error. */
bool spans_decades(bool positive, double mean, double log_mean);

/* Free it after a failure too. A zeroed one may be freed. */
target_metrics target_metrics_start(const model_config *config, error *err);
void target_metrics_free(target_metrics *sums);

/* `predictions` is rows x outputs. Rows without labels are left out. */
void target_metrics_add(target_metrics *sums, const batch *rows, const double *predictions);

/* Collective. Adds the figures of all ranks' rows, if there are any: over all targets, and under "outputs"
 * for each of several. */
void target_metrics_summarise(const comm *world, target_metrics *sums, json_t *summary);
