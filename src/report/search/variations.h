/* The trials of a search of options, with the values that each had: for programs and for people. */
#pragma once

#include "report/run_view.h"
#include <stdio.h>

/* Whether a summary is that of a search of options. */
static inline bool has_variations(const json_t *summary) { return json_object_get(summary, "varied"); }

/* The name of the varied option at this place, or NULL past the last. */
const char *variation_name(const json_t *summary, size_t place);

/* An option's value in the combination with this number; NULL if the file has none. */
json_t *variation_value(const json_t *summary, double combination, const char *name);

/* A printable string such as "l2 0.01, hidden 64,64". */
json_t *combination_wording(const json_t *summary, double combination);

/* Gives each member of `trials` its `options`, and an invalid one its `failure`. */
void variations_describe(json_t *figures);

/* Adds to the `lines` of overview_wording, whose `best` it replaces. */
void variations_wording(json_t *figures, size_t most_rows, json_t *lines);

/* A CSV cell, after a comma, for each varied option: the names, or with a row of /trials its values. */
void variations_write_cells(FILE *out, const json_t *summary, const double *trial);

/* A sentence on the numeric options whose best value is at an end of those tried; or NULL. */
json_t *variations_at_edge(const run_view *run);
