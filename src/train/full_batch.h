/* The objective of a model without hidden layers over many rows at once, in the form that L-BFGS takes.
 *
 * A point has, for each output, the weights of the active features and then the bias. */
#pragma once

#include "data/statistics.h"
#include "model/model.h"

/* Its arrays are borrowed, and read at each call. */
typedef struct full_batch_config {
    model_spec spec;
    const statistics *facts;
    const double *presence;  /* inputs: a feature is active unless this is zero. NULL if all are */
    const double *penalties; /* inputs: the L2 of feature j is l2 x penalties[j]. NULL for ones */
    double l2;
    double curvature; /* of a row's loss, for the preconditioner */
    const double
        *matrix; /* as in model/preconditioned.h, with all features active; NULL for a diagonal one */
} full_batch_config;

typedef struct full_batch {
    full_batch_config config;
    model *model;
    size_t active_count, size; /* the size of a point */
    parameter weights, biases;
    int32_t *active;
    double *mean, *variance; /* of the active features, scaled */
    double *product;         /* a point, with a matrix */
    void *x, *gradient, *stored;
    double loss;
} full_batch;

/* Free it after a failure too. */
easgd_status full_batch_create(const full_batch_config *config, full_batch *out, error *err);
void full_batch_free(full_batch *fit);

/* Between the model's parameters and a point. The weights of inactive features become zero. */
void full_batch_to_point(full_batch *fit, const void *x, double *point);
void full_batch_to_parameters(full_batch *fit, const double *point, void *x);

/* An evaluation: begin at a point, add any number of batches, and end. That returns their summed loss over
 * `rows`, with the penalty if it is wanted, and writes its gradient. */
void full_batch_begin(full_batch *fit, const double *point);
void full_batch_add(full_batch *fit, const batch *rows);
double full_batch_end(full_batch *fit, const double *point, double rows, bool penalised, double *gradient);

/* For lbfgs_config; the context is the full_batch. */
void full_batch_precondition(void *self, double *point);

/* The relative error of an evaluation. */
double full_batch_rounding(const full_batch *fit);
