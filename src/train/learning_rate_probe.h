/* Corrects the automatic learning rate of a small problem by trying it.
 *
 * The best learning rate of a classifier follows the curvature at its optimum, which is a thousand times
 * smaller when the classes are separable than when they overlap, and which only a fit reveals. */
#pragma once

#include "train/problem.h"

typedef struct probe_result {
    double learning_rate;
    double last_gain; /* share of the objective that the last tripling of the learning rate won; zero if there
                         was none */
} probe_result;

/* A view of the settings for a fit that is not the run: nothing ends it early or follows it. */
settings probe_settings(const settings *s);

/* On this rank alone: fits for that many steps at the settings' learning rate, and at three times or a third
 * of it for as long as that lowers the objective. */
probe_result probe_learning_rate(problem *prepared, const settings *s, int64_t steps, error *err);

/* The same for so many steps of one worker, with nothing that follows the clock. */
settings lone_probe_settings(const settings *s, int64_t steps);
