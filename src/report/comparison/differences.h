/* The settings in which runs differ. */
#pragma once

#include "report/run_view.h"

/* A new object. `given` and `chosen` list the settings that differ: those that the user set in any run, and
 * the others. `values` has an object for each run, with those of them that it has. */
json_t *differing_settings(const run_view *runs, size_t count);
