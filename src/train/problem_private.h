/* The inside of a problem, for the files that prepare and fit it. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"
#include "train/problem.h"

struct problem {
    dataset *data;
    dataset *validation; /* held out from `data`, or `validation_files`, or NULL */
    dataset *validation_files;
    model_config plan;
    double *class_weights; /* NULL for ones */
    double *penalties;     /* see standardise_penalties */
    double *matrix;        /* see curvature_whiten: with precondition full, and for refinement if it fits */
    bool whitened;         /* the steps use it */
    double *start;         /* stored parameters of a warm start, in the plan's scaling */
    double tuning_seconds; /* spent on choosing the settings, once the rows were read */
    json_t *identity;
};

/* The loss of the best constant prediction on the training rows, in the user's units. */
double problem_baseline(const problem *task);

/* That prediction, as a score for each output in the model's scaling. */
void problem_constant_scores(const problem *task, double *out);
