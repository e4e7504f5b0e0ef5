/* A model on its data: prepared once, then fitted any number of times. */
#pragma once

#include "engine/objective.h"
#include "optim/optimizer.h"
#include "train/curvature.h"
#include "train/standardise.h"

typedef struct problem {
    dataset *data;
    dataset *validation; /* held out from `data`, or `validation_files`, or NULL */
    dataset *validation_files;
    const statistics *facts; /* of `data` */
    model_config config;
    scaling_config scaling;
    optimizer_config optimizer;
    curvature curvature;
    double *class_weights; /* NULL for ones */
    double *penalties;     /* see standardise_penalties */
    double *matrix;        /* see curvature_whiten: with precondition full, and for refinement if it fits */
    bool whitened;         /* the steps use it */
    double *start;         /* stored parameters of a warm start, in the config's scaling */
    double tuning_seconds; /* spent on choosing the settings, once the rows were read */
    json_t *identity;      /* what a resumed run or search must share with the saved one */
} problem;

/* The loss of the best constant prediction on the training rows, in the user's units. */
double problem_baseline(const problem *prepared);

/* That prediction, as a score for each output in the model's scaling. */
void problem_constant_scores(const problem *prepared, double *out);

/* Training rows in an epoch. */
int64_t problem_rows(const problem *prepared);

/* Not collective. NULL is allowed. */
void problem_free(problem *prepared);
