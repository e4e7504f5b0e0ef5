/* How sharply the objective curves, estimated from a sample of the scaled rows. */
#pragma once

#include "predict/model_config.h"
#include "train/covariance.h"

/* A row has a 1 for the bias beside its features, and its size is its squared length. With a matrix, all is
 * measured after preconditioning. The loss's own second derivative is left out. */
typedef struct curvature {
    double largest_eigenvalue;  /* the largest eigenvalue of the rows' second moments */
    double smallest_eigenvalue; /* with a matrix, the smallest one of the features' correlations that is not
                                   zero */
    double mean_row;            /* the mean size */
    double heavy_row;           /* the mean size when each row counts by its size */
    double longest_row;         /* in all the data */
} curvature;

enum { WIDEST_WHITENED = 2048 };

easgd_status curvature_measure(dataset *data, const model_config *config, curvature *out, error *err);

/* Writes the matrix of model/preconditioned.h that makes the objective equally steep in all directions, or as
 * nearly so as the model config's type allows. Collinear columns share their weight under it. Sets
 * `smallest_eigenvalue`, and `with_rows` the rest of the curvature too. `penalties` may be NULL. Collective
 * over the dataset_readers. */
easgd_status curvature_whiten(const comm *readers, dataset *data, const covariance *standard,
                              const model_config *config, const double *penalties, bool with_rows,
                              double *matrix, curvature *out, error *err);

/* The least `smallest_eigenvalue` that float32 can whiten. */
#define LEAST_FLOAT32_EIGENVALUE 1e-3
