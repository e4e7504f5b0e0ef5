/* Chooses the L2 of a model without hidden layers by cross-validation. docs/defaults.md gives the rule. */
#pragma once

#include "predict/model_config.h"
#include "train/covariance.h"

typedef struct penalty_request {
    dataset *data;
    bool standardises, warm_start; /* as in scaling_config */
    const model_config *config;    /* its scaling is ignored */
    const double *class_weights;   /* may be NULL */
    const covariance *standard;    /* its values may be NULL */
    double baseline;               /* the loss of a constant, in the user's units */
} penalty_request;

/* Whether there is a choice to make: least squares on many rows for each feature needs no penalty. */
bool penalty_is_open(const model_config *config, const statistics *facts);

/* Collective, and agrees on err. The ranks share the folds, and the answer does not depend on their number.
 */
double penalty_choose(const comm *world, const penalty_request *request, error *err);
