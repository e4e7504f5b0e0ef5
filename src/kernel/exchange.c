/* Sends each pass over a vector to the kernel for its type. */
#include "kernel/exchange.h"

#include "kernel/vectors.h"

double elastic_exchange(element_type type, size_t n, double alpha, void *x, void *center)
{
    return CHOOSE_VARIANT(vectors, type)->exchange(n, 0, alpha, x, NULL, center);
}

double mean_exchange(element_type type, size_t n, double share, double alpha, void *x, void *anchor,
                     void *center)
{
    return CHOOSE_VARIANT(vectors, type)->exchange(n, share, alpha, x, anchor, center);
}

void vector_add(element_type type, size_t n, double a, const void *x, void *y)
{
    vector_blend(type, n, a, x, 1, y);
}

void vector_scale(element_type type, size_t n, double a, void *x) { vector_blend(type, n, 0, x, a, x); }

void vector_blend(element_type type, size_t n, double a, const void *x, double b, void *y)
{
    CHOOSE_VARIANT(vectors, type)->blend(n, a, x, b, y);
}

double squared_distance(element_type type, size_t n, const void *x, const void *y)
{
    return CHOOSE_VARIANT(vectors, type)->squared_distance(n, x, y);
}

bool all_finite(element_type type, size_t n, const void *x)
{
    return CHOOSE_VARIANT(vectors, type)->all_finite(n, x);
}
