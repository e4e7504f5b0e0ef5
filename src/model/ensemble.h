/* Several networks of the same layers as one model. Each has its own loss in a step, and their scores are
 * averaged for a prediction. With folds, each leaves out a share of the rows, and can be judged on those.
 * The rows are dense. */
#pragma once

#include "model/model.h"

easgd_status ensemble_create(const model_spec *spec, model **out, error *err);

/* As model_evaluate, but each row is scored by the one member that does not train on it. */
void ensemble_evaluate_out_of_fold(model *base, const batch *rows, const void *x, model_score *sums);
