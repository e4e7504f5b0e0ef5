/* What one pass over the rows finds out: the facts behind scaling and the automatic settings. */
#pragma once

#include "data/rows.h"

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
    double label_mean, label_variance;            /* of targets */
    double *class_rows;                           /* classes; zero for a class whose rows were all held out */
    uint64_t fingerprint; /* of the values and labels in their order, whatever the ranks and the memory */
} statistics;
