/* A model on its data: prepared once, then fitted any number of times. */
#pragma once

#include "engine/objective.h"
#include "optim/optimizer.h"
#include "train/curvature.h"
#include "train/factors/usage.h"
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
    double *constants;     /* the best constant prediction, as a score for each output */
    double baseline;       /* its loss on the training rows, in the user's units */
    double *penalties;     /* see standardise_penalties */
    double *matrix;        /* see curvature_whiten: with precondition full, and for refinement if it fits */
    bool scores_sample;    /* even the last evaluation is of a sample, as in a brief trial */
    bool whitened;         /* the steps use it */
    double *start;         /* stored parameters of a warm start, in the config's scaling */
    feature_usage usage;   /* of a factorisation machine... */
    double dilution;       /* ...and its workers' factors_dilution */
    double tuning_seconds; /* spent on choosing the settings, once the rows were read */
    bool borrows_rows;     /* its datasets belong to another problem */
    const logger *watcher; /* hears the progress of fits that have no logger, such as probes; or NULL */
    json_t *identity;      /* what a resumed run or search must share with the saved one */
} problem;

/* Sets the constants and the baseline of a classifier, once the class weights are there. */
void problem_weigh_classes(problem *prepared);

/* The model as the steps have it, but for the batch. */
model_spec problem_spec(const problem *prepared, const settings *s);

/* Training rows in an epoch. */
int64_t problem_rows(const problem *prepared);

/* Not collective. NULL is allowed. */
void problem_free(problem *prepared);
