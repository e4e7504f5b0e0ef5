/* How much the training rows use each feature of a factorisation machine. Its steps and its penalty go by
 * that. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"

/* Starts zeroed. */
typedef struct feature_usage {
    double rows, entries; /* all, and those of a mean row */
    double *counts;       /* for each feature, the rows that have it */
    double *peaks;        /* and the largest square of its scaled value */
} feature_usage;

/* Collective, and agrees on err. The config must have its scaling. */
easgd_status feature_usage_measure(const comm *world, dataset *data, const model_config *config,
                                   feature_usage *out, error *err);

void feature_usage_free(feature_usage *usage);
