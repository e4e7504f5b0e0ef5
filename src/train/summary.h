/* The figures that a finished training adds to its summary. */
#pragma once

#include "train/fitting.h"

void summarise_fit(fitting *fit, const void *x, const scores *model_scores, json_t *summary);
