/* Chooses the scaling that a model works in.
 *
 * The option `scale` fixes the weights that L2 penalises. A preconditioned model may work in another scaling,
 * and then gives each feature the penalty that leaves the objective as it was. */
#pragma once

#include "data/statistics.h"
#include "predict/model_config.h"

typedef enum precondition_kind {
    PRECONDITION_NONE,
    PRECONDITION_DIAGONAL,
    PRECONDITION_FULL
} precondition_kind;

typedef struct scaling_config {
    bool standardises; /* the option `scale` */
    precondition_kind precondition;
    double l2;
    bool weight_decay, warm_start;
} scaling_config;

/* Sums over ranks differ in their last bits with the number of ranks, and a scaling must not. So this keeps
 * 24 bits of a size, and the same places of a value that is measured against it. */
double coarse(double value, double size);

/* Where most features reach the same largest value, as pixels do, they share a unit, and this is their root
 * mean square deviation. Otherwise zero. */
double shared_deviation(const statistics *facts);

/* Fills in the features' scaling. A constant feature has a factor of zero, unless there is a warm start.
 */
easgd_status standardise(const scaling_config *how, const statistics *facts, model_config *config,
                         error *err);

/* The L2 of each feature's weights in the model config's scaling, for the caller to free. NULL if that is the
 * option `l2` for all of them, or after a failure. */
double *standardise_penalties(const scaling_config *how, const statistics *facts, const model_config *config,
                              error *err);

/* Shrinks the random first layer of an mlp where the model config leaves a feature large, and cuts it off
 * from features that never vary, whose weights training could not correct. For a constant target, the output
 * starts at that constant. */
void standardise_start(const scaling_config *how, const statistics *facts, const model_config *config,
                       double *stored);

/* The second derivative of a row's loss by its score, as it typically is in a fitted model. */
static inline double usual_curvature(loss_kind loss) { return loss_has_targets(loss) ? 1 : 0.1; }
