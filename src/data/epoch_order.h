/* The order of rows. A run follows one line of positions: position i is place i % rows of epoch i / rows, and
 * each epoch is its own seeded shuffle. Workers take spans of that line, so each row is used once an epoch.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct span {
    int64_t first, count;
    int64_t used; /* positions that earlier steps have taken */
} span;

/* Writes the row numbers, 0 to rows - 1, at `count` positions from `first`. */
void epoch_order_rows(uint64_t seed, int64_t rows, int64_t first, size_t count, int64_t *out);

/* The same in an order that is kinder to memory: it shuffles strings of 8 neighbouring rows, and takes 32
 * strings in turn. Any 32 positions in a row are still as mixed as in a full shuffle. */
void epoch_order_strings(uint64_t seed, int64_t rows, int64_t first, size_t count, int64_t *out);
