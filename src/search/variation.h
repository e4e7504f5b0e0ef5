/* One `--vary NAME=VALUES`: an option of train, and the values that it is to take. */
#pragma once

#include "options/settings.h"

enum { MOST_COMBINATIONS = 1000 };

/* A new array of the values, each checked and typed as the option table has it, or "auto". A range that
 * names no count gives `points` of them. `*row` gets the option. NULL after a failure. */
json_t *variation_read(const char *text, size_t points, const option_row **row, error *err);
