/* Single values of an array of float32 or float64. */
#pragma once

#include "base/element.h"

static inline double scalar_get(element_type type, const void *array, size_t index)
{
    return type == ELEMENT_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

static inline void scalar_set(element_type type, void *array, size_t index, double value)
{
    if (type == ELEMENT_F32)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}
