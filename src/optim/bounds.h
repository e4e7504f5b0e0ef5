/* A lower and an upper bound on each parameter. Every function takes NULL as no bounds. */
#pragma once

#include "base/element.h"
#include <stdbool.h>

typedef struct parameter_bounds {
    size_t first, end;     /* only these parameters have a bound that is finite */
    double *lower, *upper; /* for all of them */
} parameter_bounds;

/* Finds `first` and `end` among n parameters. For float32, moves each bound inward to a float. */
void bounds_prepare(parameter_bounds *bounds, size_t n, element_type type);

/* Moves x to the nearest point within the bounds. NaN stays. */
void bounds_project(const parameter_bounds *bounds, element_type type, void *x);

/* The nearest value that parameter i may have. */
static inline double bounds_clamp(const parameter_bounds *bounds, size_t i, double value)
{
    return !bounds                    ? value
           : value < bounds->lower[i] ? bounds->lower[i]
           : value > bounds->upper[i] ? bounds->upper[i]
                                      : value;
}

/* Whether a parameter at this value cannot go on in that direction. */
static inline bool bounds_block(const parameter_bounds *bounds, size_t i, double value, double direction)
{
    return bounds && (direction < 0 ? value <= bounds->lower[i] : direction > 0 && value >= bounds->upper[i]);
}
