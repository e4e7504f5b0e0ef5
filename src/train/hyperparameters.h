/* Chooses the batch, the length of the run and the learning rate. docs/defaults.md gives the reasons. */
#pragma once

#include "data/statistics.h"
#include "predict/model_config.h"
#include "train/curvature.h"

typedef struct pace_facts {
    const model_config *plan;
    const statistics *data;
    curvature bend;
    double heaviest_class;              /* the largest class weight, or 1 */
    double least_penalty, most_penalty; /* L2 of the weights that the optimizer sees */
    int workers;
} pace_facts;

/* Rough nanoseconds of one row in a step, from sizes alone. */
double row_cost_estimate(const model_config *plan, const statistics *data);

/* Gives a value to each of batch, epochs and lr that needs one. It never looks at the clock. */
void pace_choose(settings *s, const pace_facts *facts);

/* The steps that one worker will take. */
double planned_steps(const settings *s, int64_t rows, int workers);

/* The steps of each trial of train/learning_rate_probe.h; zero if the rate needs none, or they would take too
 * long. */
int64_t pace_rehearsal_steps(const settings *s, const pace_facts *facts);

/* Adopts the rehearsed rate. A large last gain means a flat optimum, and makes the run longer. */
void pace_correct(settings *s, double rate, double last_gain);
