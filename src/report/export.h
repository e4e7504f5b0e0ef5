/* A file's series as CSV. */
#pragma once

#include "report/run_view.h"
#include <stdio.h>

/* `name` is a table (center, workers, trials, curves), one of their columns, `parameters`, or the path of a
 * numeric dataset. Writes nothing if it fails. */
easgd_status export_csv(const run_view *run, const char *name, FILE *out, error *err);
