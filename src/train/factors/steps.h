/* The steps of a factorisation machine: how far each feature's go, and how many epochs they need.
 *
 * What a run learns depends on the sum of a feature's steps, and little on how that is cut into epochs. So a
 * run is sized by its effort: that sum, as a multiple of the usual one. */
#pragma once

#include "train/problem.h"

/* How many times as far a worker must step as the center is to go. */
double factors_dilution(const settings *s, int workers);

int64_t factors_batch(const feature_usage *usage, int workers);

/* The fewest epochs in which steady steps add up to that effort. The settings have the penalties and a batch.
 */
double factors_fewest_epochs(const problem *prepared, const settings *s, double effort);

/* The learning rate at which that effort takes so many epochs. */
double factors_learning_rate(const problem *prepared, const settings *s, double effort, double epochs);

/* The loss's second derivative at the best constant. */
double factors_curvature(const problem *prepared);

/* The model that takes those steps. */
easgd_status factors_build(const problem *prepared, const settings *s, const model_spec *spec, model **out,
                           error *err);

/* The L2 terms of parameters x, in the units of the scores' loss. */
double factors_penalty(const problem *prepared, const settings *s, const void *x);
