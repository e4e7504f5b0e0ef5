/* What one pass over the rows finds out: the facts behind scaling and the automatic settings. */
#pragma once

#include "data/rows.h"

/* Of one target, with each row counted by its weight. */
typedef struct target_moments {
    double mean, variance;
    double log_mean, log_variance; /* these mean something only if `least` is above zero */
    double mean_y_log_y;           /* and this, if it is not below */
    double least;
} target_moments;

/* All of unscaled values. Variances divide by `rows`, and count the zeros that sparse rows leave out. */
typedef struct statistics {
    int64_t rows;
    size_t width, classes;
    double *mean, *variance; /* width; the variance of a constant feature is exactly zero */
    double *largest;         /* width: the largest magnitude */
    double *nonzeros;        /* width: rows in which the feature is not zero */
    int64_t entries;         /* stored values: rows x width if dense */
    int64_t longest_row;     /* the most entries in one row */
    double mean_square_norm, largest_square_norm; /* of a row */
    size_t target_count;
    target_moments *targets;
    double weight_mean, weight_square_mean; /* of the rows' weights; 1 if they have none */
    double *class_rows;   /* classes, counted by weight over weight_mean; zero if all were held out */
    uint64_t fingerprint; /* of the values and labels in their order, whatever the ranks and the memory */
} statistics;
