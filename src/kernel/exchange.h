/* Passes over whole vectors, for the exchanges between workers and the center. `type` is ELEMENT_F32 or
 * ELEMENT_F64. The arrays need no alignment and do not overlap. */
#pragma once

#include "base/element.h"
#include <stdbool.h>

/* pull = alpha (x - center); x -= pull; center += pull. Returns |x - center|^2 from before the pull. */
double elastic_exchange(element_type type, size_t n, double alpha, void *x, void *center);

/* center += share (x - anchor); gap = x - center; x -= alpha gap; anchor = x. Returns |gap|^2. With an alpha
 * of 1, x becomes exactly the center. */
double mean_exchange(element_type type, size_t n, double share, double alpha, void *x, void *anchor,
                     void *center);

/* y += a x */
void vector_add(element_type type, size_t n, double a, const void *x, void *y);

/* x *= a */
void vector_scale(element_type type, size_t n, double a, void *x);

/* y = a x + b y */
void vector_blend(element_type type, size_t n, double a, const void *x, double b, void *y);

/* |x - y|^2, or |x|^2 if y is NULL. */
double squared_distance(element_type type, size_t n, const void *x, const void *y);

bool all_finite(element_type type, size_t n, const void *x);
