/* What a trace shows to be wrong with a run. */
#pragma once

#include "report/run_view.h"

/* A new array of {"kind", "text"}; empty for a healthy run. */
json_t *diagnose(const run_view *run);

/* The same for a job that has just ended with this summary. If it left an older file at the path, there is no
 * trace, and the summary alone is judged. */
json_t *diagnose_file(const char *path, json_t *summary);

/* The findings' texts, as a new array. */
json_t *diagnosis_sentences(json_t *findings);
