/* Checked allocation. Everything here is released with free(). */
#pragma once

#include "base/error.h"
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* count x size zeroed bytes, aligned to 64. NULL, with err set, on overflow or when memory is short. */
void *allocate(size_t count, size_t size, error *err);

/* The same without zeroing, so that only the pages that are used take memory. */
void *allocate_unzeroed(size_t count, size_t size, error *err);

/* Makes room for `needed` items in the array that `array_address` points to, at least doubling it. New
 * items are not zeroed. On failure the array is unchanged and the result is false. */
bool reserve(void *array_address, size_t *capacity, size_t needed, size_t size, error *err);

/* The bytes that this process could still use on its host, within any limit of its control group. */
size_t available_memory(void);
