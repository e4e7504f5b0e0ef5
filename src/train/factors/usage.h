/* How much the training rows use each feature of a factorisation machine. Its steps and its penalty go by
 * that. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"

/* Starts zeroed. */
typedef struct feature_usage {
    double rows, entries; /* all, and those of a mean row */
    double *counts;       /* for each feature, the rows that have it */

    /* A feature is common if it has more rows than this. The vector of a common one, such as a number's,
     * stays short, so the rest count each entry only as far as its feature is not common. */
    double common_rows;
    double rare_entries; /* of a mean row; at least 2 */
    double usual_rows;   /* of an entry's feature */
} feature_usage;

/* What the penalty on a vector is multiplied by, in each of the rows that have its feature. */
static inline double feature_usage_emphasis(const feature_usage *usage, double rows)
{
    return sqrt(1 + usage->common_rows / rows);
}

/* Collective, and agrees on err. The config must have its scaling. */
easgd_status feature_usage_measure(const comm *world, dataset *data, const model_config *config,
                                   feature_usage *out, error *err);

void feature_usage_free(feature_usage *usage);
