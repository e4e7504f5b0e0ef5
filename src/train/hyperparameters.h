/* Chooses the batch, the length of the run and the learning rate. docs/defaults.md gives the reasons. */
#pragma once

#include "data/statistics.h"
#include "optim/optimizer.h"
#include "predict/model_config.h"
#include "train/curvature.h"

/* Zero stands for no value. A run ends by its epochs or its steps, whichever come first. */
typedef struct hyperparameters {
    int64_t batch, steps;
    double epochs, learning_rate;
    double weight_decay; /* goes with a learning rate that is chosen, for a network whose optimizer has one */
} hyperparameters;

/* What the automatic settings need to know of the distributed method. */
typedef struct method_traits {
    double gain;         /* how many times as far as the workers' mean the center goes */
    double tau;          /* 1 unless it was given */
    bool sums_workers;   /* the center takes the sum of the workers' progress */
    bool outer_momentum; /* the center has an optimizer of its own */
} method_traits;

typedef struct training_facts {
    const model_config *config;
    const statistics *data;
    curvature curvature;
    double heaviest_class; /* the largest class weight, times what rows' weights add to the noise */
    double least_penalty, most_penalty; /* L2 of the weights that the optimizer sees */
    int workers;
    method_traits method;
    optimizer_config optimizer;
    bool whitened, constant_schedule;
    int64_t window; /* the steps of the option min-change, or zero without it */
} training_facts;

/* Rough nanoseconds of one row in a step, from sizes alone. */
double row_cost_estimate(const model_config *config, const statistics *data);

/* `given`, with a batch, a length and a learning rate where it has none. It never looks at the clock. */
hyperparameters hyperparameters_choose(hyperparameters given, const training_facts *facts);

/* Rounds a positive setting, so that it reads well and the last bits of the arithmetic rarely change it. */
double two_digits(double value);

/* The steps that one worker will take. */
double planned_steps(hyperparameters chosen, int64_t rows, int workers);

/* The steps of each trial of train/learning_rate_probe.h; zero if the learning rate needs none, or they would
 * take too long. */
int64_t probe_steps(hyperparameters chosen, const training_facts *facts);

/* Adopts what the probe found. A large last gain means a flat optimum, and makes a penalised run longer. */
hyperparameters hyperparameters_after_probe(hyperparameters chosen, double l2, double learning_rate,
                                            double last_gain);
