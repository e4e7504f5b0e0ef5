/* The scales, ranges and ticks of a chart's axes. */
#pragma once

#include "report/chart.h"

/* Settles what is left open: afterwards each scale is linear or log, and low < high. */
void chart_fit_axes(chart *plot);

/* Where a value lies along a fitted axis: 0 at its low end and 1 at its high end. */
double axis_position(const axis *along, double value);

/* The value at such a position. */
double axis_value(const axis *along, double position);

enum { MOST_TICKS = 32 };

typedef struct tick {
    double value;
    char text[32];
} tick;

/* About `wanted` round values within a fitted axis. Returns how many. */
size_t axis_ticks(const axis *along, int wanted, tick out[MOST_TICKS]);
