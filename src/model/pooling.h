/* Maximum pooling of one image, for the pooling layer and for a convolution that pools its own output. */
#pragma once

#include "model/passes.h"

#define pool_maximum VARIANT(pool_maximum)
#define unpool_maximum VARIANT(unpool_maximum)

/* For each value of a pooled image, the place in its window of the first largest one. */
INLINE size_t choice_count(const sliding_window *pool)
{
    return volume_pixels(pool->out) * round_up(pool->out.channels, LINE);
}

/* The pixels of the larger image are `stride` values apart. NaN wins. */
void pool_maximum(const sliding_window *given, const real *image, size_t stride, real *pooled,
                  uint16_t *choices);

/* Gives each derivative to the value that was chosen, and zero to the others. */
void unpool_maximum(const sliding_window *given, const real *pooled, const uint16_t *choices, real *image,
                    size_t stride);
