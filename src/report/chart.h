/* Charts as plain data, apart from how they are drawn. */
#pragma once

#include "base/error.h"
#include "report/palette.h"
#include <jansson.h>

typedef struct point {
    double x, y;
} point;

typedef enum mark {
    MARK_LINE,    /* x rises; a long one is averaged down to what can be seen */
    MARK_FAINT,   /* the same, as one of a crowd */
    MARK_DASHED,  /* a level to compare with */
    MARK_LINKED,  /* a few points and the line through them */
    MARK_PATH,    /* points in the order of time, going anywhere */
    MARK_CONTOUR, /* background, which sets no range */
    MARK_POINTS,  /* a few points with no line */
    MARK_CLOUD,   /* many, which show through each other */
    MARK_SPOT,    /* a point to look at */
    MARK_ABOVE,   /* points with an x alone, shown at the top edge */
    MARK_BAR,     /* point i is a piece of bar i, from x to y along the horizontal axis */
    MARK_COUNT
} mark;

typedef struct curve {
    json_t *label; /* NULL to stay out of the legend */
    mark style;
    int colour;
    point *points;
    json_t *captions; /* a printable string to write beside each point; or NULL */
    size_t count, capacity;
} curve;

typedef enum axis_scale { SCALE_LINEAR, SCALE_LOG, SCALE_BY_VALUES } axis_scale;

typedef struct axis {
    json_t *label;
    axis_scale scale;
    double low, high; /* NaN for "by the values" */
    double ceiling;   /* values above it do not widen the range; 0 for none */
    bool past_start;  /* nor do those at the very start of a line */
    bool percent;     /* the range need not go past 100 */
} axis;

typedef struct raster {
    size_t height, width;
    double *pixels; /* from the top row down; NULL for none */
} raster;

typedef struct chart {
    json_t *title;
    axis x, y;
    json_t *bar_names; /* for MARK_BAR, from the top down */
    raster picture;    /* in the place of curves */
    curve **curves;
    size_t count, capacity;
} chart;

typedef struct figure {
    chart **charts;
    size_t count, capacity;
    json_t *notes; /* sentences on what the charts leave out; NULL for none */
} figure;

/* These take over the JSON strings that they are given. They return NULL after a failure, and accept it. */
chart *figure_add(figure *all, json_t *title, json_t *x_label, json_t *y_label, error *err);
curve *chart_add(chart *plot, mark style, int colour, json_t *label, error *err);

/* Takes over the sentence, and keeps it unless it is there already. */
void figure_note(figure *all, json_t *sentence);

/* Leaves out a point that is not finite. */
void curve_add(curve *line, double x, double y, error *err);

/* Puts the points in the order of x. */
void curve_sort(curve *line);

/* Replaces the points with the means of so many stretches of them, which is at most their count. */
void curve_average(curve *line, size_t groups);

/* Removes the curves without points, and then the charts without curves or a picture. */
void figure_prune(figure *all);

void figure_free(figure *all);
