/* The x of a solve's run file. */
#pragma once

#include "report/run_view.h"

/* A new list with the name, the value and any standard error of each entry of x. NULL if the run has no x, or
 * a long one that is no set of coefficients. */
json_t *solution_coefficients(const run_view *run);
