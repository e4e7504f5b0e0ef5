/* Plots of run files: what `easgd plot` does. */
#pragma once

#include "options/settings.h"

/* Draws the runs into the file at the option `out`, or without one as text for a terminal of this many
 * columns (0 if it is no terminal). *result gets `plots`, their titles, and `out` or `text`. */
easgd_status plot_runs(const text_list *paths, const settings *s, int terminal_columns, json_t **result,
                       error *err);
