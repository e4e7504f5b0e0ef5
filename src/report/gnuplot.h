/* Draws charts by running gnuplot. */
#pragma once

#include "report/script.h"

/* The picture or the text, followed by a zero byte that *size leaves out. NULL on failure. */
char *gnuplot_draw(const canvas *on, chart *const *charts, size_t count, size_t *size, error *err);
