/* The kernel that forms A^T A from dense rows, multiplying in either precision and summing in float64. */
#pragma once

#include "kernel/variant.h"

/* The rows that one call takes at most, and the multiple to which the columns are padded. */
enum { GRAM_PANEL_ROWS = 192, GRAM_PADDING = 16 };

typedef struct gram_sums {
    size_t n, padded;
    double *gram;   /* padded x padded; row i is valid up to column i */
    double *moment; /* n: A^T b, wholly in float64 */
    void *panel;    /* scratch: (GRAM_PANEL_ROWS + 1) x padded doubles, zeroed */
} gram_sums;

typedef struct gram_kernels {
    /* Adds `count` rows of a (count x n), and meanwhile fetches as many after them. b may be NULL for zeros.
     */
    void (*add_panel)(const gram_sums *sums, size_t count, const double *a, const double *b);
} gram_kernels;

DECLARE_VARIANTS(gram_kernels, grams);
