/* One step's update of the parameters, which takes the gradient piece by piece and applies each piece while
 * it is in cache. A step hands over each parameter at most once. One that it leaves out keeps its value and
 * its optimizer state, apart from update_penalise_later. Gradients have the parameters' type. */
#pragma once

#include "base/element.h"
#include <stdbool.h>
#include <stdint.h>

typedef struct update update;

/* The gradient of parameters first to first + count - 1. With `penalised`, L2 and weight decay apply to them
 * now; it is false for biases, and for weights that update_penalise_later covers. */
void update_range(update *step, size_t first, size_t count, const void *gradient, bool penalised);

/* The gradient of parameter first + offsets[k] is multiplier * values[k], so a CSR row can go in as it is.
 * The offsets of one call all differ. No penalty is applied. */
void update_listed(update *step, size_t first, size_t count, const int32_t *offsets, const void *values,
                   double multiplier);

/* For sparse steps: parameters first to first + count - 1 get this step's L2 and weight decay lazily. Call it
 * once a step, always with the same range. They are applied in one pass by optimizer_flush, or once the steps
 * have updated about as many values as the range holds, so its cost follows the non-zeros. */
void update_penalise_later(update *step, size_t first, size_t count);

/* True for plain SGD without clipping. A step may then hand over a parameter any number of times, and the
 * pieces add up: the rows of a sparse batch need no merging. */
bool update_is_additive(const update *step);
