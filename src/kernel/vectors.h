/* The table behind kernel/exchange.h. */
#pragma once

#include "kernel/variant.h"

typedef struct vector_kernels {
    /* mean_exchange, or elastic_exchange if there is no anchor */
    double (*exchange)(size_t n, double share, double alpha, void *x, void *anchor, void *center);
    void (*blend)(size_t n, double a, const void *x, double b, void *y);
    double (*squared_distance)(size_t n, const void *x, const void *y);
    bool (*all_finite)(size_t n, const void *x);
} vector_kernels;

DECLARE_VARIANTS(vector_kernels, vectors);
