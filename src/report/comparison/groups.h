/* Which runs' results can be compared: those that were scored on the same rows by the same loss. */
#pragma once

#include "report/run_view.h"

/* Gives each run the number of its group, from 1 in the order of their first runs. A run whose file does not
 * identify its data has a group to itself. */
void comparable_groups(const run_view *runs, size_t count, size_t *groups);

/* Whether both are known to have been fitted to the same rows, and validated on the same. */
bool same_data(const run_view *a, const run_view *b);
