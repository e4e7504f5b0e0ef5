/* Several runs side by side: once for programs, and once as a table for people. */
#pragma once

#include "report/run_view.h"

/* A new object. `given` and `chosen` list the settings that differ, and `notes` has sentences. Each of `runs`
 * has its `file`, `name`, `status`, `group`, those `settings`, its `results`, and the keys of those in which
 * it is the `best` of its group. NULL on failure. */
json_t *comparison(const run_view *runs, size_t count, error *err);

/* A new array of that object's columns. Each has a `heading`; a `part`, which is "run", "given", "chosen" or
 * "results"; whether it is `numeric`; and for each run, printable `cells` and whether they are `best`. A
 * result that decides nothing is `secondary`. */
json_t *comparison_columns(json_t *compared);
