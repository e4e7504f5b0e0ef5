/* A model without hidden layers whose gradient is reshaped on its way to the update. */
#pragma once

#include "model/model.h"

/* Both are copied, and either may be NULL. */
typedef struct preconditioner {
    /* inputs: the L2 of each feature's weights, which replaces the optimizer's. It must be given with a
     * matrix if there is any L2, since the matrix has to act on the penalty's gradient too. */
    const double *penalties;
    /* Symmetric, (inputs + 1) x (inputs + 1), the bias last. It multiplies each output's gradient. */
    const double *matrix;
} preconditioner;

/* Replaces *inner with a model that owns it. After a failure *inner is as it was. */
easgd_status preconditioned_wrap(model **inner, const preconditioner *config, error *err);
