/* The summary of a run or a search: once for programs, and once worded for people. */
#pragma once

#include "report/run_view.h"

/* A new object: the stored summary, with a live run's latest figures in place of final ones, and `file`,
 * `status`, `command`, `settings`, `diagnosis`, and `worker_totals` or `trials`. */
json_t *overview(const run_view *run);

/* A new object, in reading order. A member is a line of text, an array of lines, or a table: an array of
 * objects with the same keys. No table has more than `most_rows` rows. */
json_t *overview_wording(json_t *figures, size_t most_rows);

/* Where a live run stands, as one printable line; NULL if it has nothing to tell yet. */
json_t *overview_moment(const run_view *run);
