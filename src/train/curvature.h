/* How sharply the objective curves, estimated from a sample of the scaled rows. */
#pragma once

#include "io/dataset.h"
#include "train/blueprint.h"

/* A row has a 1 for the bias beside its features, and its size is its squared length. With a matrix, all is
 * measured after preconditioning. The loss's own second derivative is left out. */
typedef struct curvature {
    double steepest;    /* the largest eigenvalue of the rows' second moments */
    double flattest;    /* with a matrix, the smallest one of the features' correlations that is not zero */
    double mean_row;    /* the mean size */
    double heavy_row;   /* the mean size when each row counts by its size */
    double longest_row; /* in all the data */
} curvature;

enum { WIDEST_WHITENED = 2048 };

easgd_status curvature_measure(dataset *data, const blueprint *plan, curvature *out, error *err);

/* Also writes the matrix of model/preconditioned.h that makes the objective equally steep in all directions,
 * or as nearly so as the blueprint's type allows. Directions in which the features never vary get no step, so
 * collinear columns share their weight. `penalties` may be NULL. */
easgd_status curvature_whiten(dataset *data, const blueprint *plan, const double *penalties, double *matrix,
                              curvature *out, error *err);

/* The least `flattest` that float32 can whiten. */
#define FLATTEST_IN_FLOAT32 1e-3
