/* The report: one HTML page that needs no other file and runs no script. */
#pragma once

#include "report/run_view.h"
#include "report/script.h"

/* A new string with the runs' comparison, the charts, the summaries and the settings. NULL on failure. */
char *page_write(const run_view *runs, size_t count, const figure *all, const canvas *on, size_t *size,
                 error *err);
