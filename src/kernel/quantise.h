/* Differences between two vectors as short messages, with error feedback.
 *
 * Sender and receiver each keep `base`, the sum of all that has been sent. A message is values - base,
 * rounded, and both add it to their base. So what the rounding left out is part of the next difference. */
#pragma once

#include "kernel/variant.h"

/* A vector to which a message is added, times a weight. */
typedef struct weighted_target {
    void *values;
    double weight;
} weighted_target;

typedef struct quantise_kernels {
    /* `bits` is 2, 4 or 8, or 32 for the values as they are. Where so few differ that it is shorter, only
     * those are sent, as they are. `message` is aligned to 8. Returns its bytes. */
    size_t (*encode)(size_t n, int bits, const void *values, void *base, void *message);
    void (*add)(size_t n, const void *message, const weighted_target *targets, size_t count);
} quantise_kernels;

DECLARE_VARIANTS(quantise_kernels, quantisers);

enum { QUANTISED_BLOCK = 256 }; /* values that share a scale */

/* The most bytes of a message; a multiple of 8. */
static inline size_t quantised_bytes(element_type type, size_t n, int bits)
{
    size_t blocks = (n + QUANTISED_BLOCK - 1) / QUANTISED_BLOCK, size = element_size(type);
    size_t block_bytes = bits == 32 ? QUANTISED_BLOCK * size : size + QUANTISED_BLOCK / 8 * (size_t)bits;
    return 8 + (blocks * block_bytes + 7) / 8 * 8;
}
