/* The option class-weights. */
#pragma once

#include "data/schema.h"
#include "data/statistics.h"

/* A weight for each class, for the caller to free; NULL, with err set, if the text is wrong. "balanced" gives
 * every class the same share of the loss. Otherwise it is a list of NAME=WEIGHT, other classes getting 1, or
 * of one weight for each class in sorted order. */
double *class_weights_read(const char *text, const schema *columns, const statistics *facts, error *err);
