/* The covariance of the features, from a sample of the rows that cannot miss a rare value.
 *
 * A row is drawn with a probability that grows with its most unusual feature, and then counts by the inverse
 * of that probability. So a level of a category that has ten rows in a million is in the sample. */
#pragma once

#include "dataset/dataset.h"

/* Starts zeroed. All is of standardised features; one that never varies is zero. */
typedef struct covariance {
    size_t width;
    double *values; /* width x width, the upper triangle */
    double drawn;   /* rows in the sample */
} covariance;

/* Collective over the dataset_readers, and agrees on err. */
easgd_status covariance_estimate(const comm *readers, dataset *data, covariance *out, error *err);
void covariance_free(covariance *moments);

/* Gets up to COVARIANCE_BLOCK standardised rows, which it may overwrite, and what each counts for. The
 * weights of the whole sample add up to about 1. */
enum { COVARIANCE_BLOCK = 256 };
typedef void weighted_rows_fn(void *self, size_t count, double *rows, const double *weights);

/* Visits this reader's part of the sample behind covariance_estimate, which depends on the data alone. */
easgd_status covariance_visit_sample(const comm *readers, dataset *data, weighted_rows_fn *visit, void *self,
                                     error *err);
