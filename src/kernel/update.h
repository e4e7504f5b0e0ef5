/* One step's update of the parameters, which takes the gradient piece by piece. */
#pragma once

#include "base/element.h"
#include <stdbool.h>
#include <stdint.h>

typedef struct update update;

/* The gradient of parameters first to first + count - 1. `penalised` is false for biases. */
void update_range(update *step, size_t first, size_t count, const void *gradient, bool penalised);

/* The gradient of the listed parameters, each listed once; the others' is zero. */
void update_listed(update *step, size_t count, const int64_t *indices, const void *gradient, bool penalised);
