/* How the lines of a chart are told apart, in the charts and wherever else a run is named. */
#pragma once

#include <stdio.h>

/* A colour is a number from 0, or one of these. Past COLOUR_COUNT the hues repeat, with other dashes. */
enum { COLOUR_COUNT = 7, COLOUR_GREY = -1, COLOUR_BLACK = -2 };

typedef struct pen {
    unsigned rgb;
    const char *dashes; /* lengths on and off, with commas between them; NULL for a solid line */
    int marker;         /* as gnuplot numbers point types */
} pen;

pen pen_of(int colour);

/* For the pieces of a bar, in shades that stand for no run. */
unsigned bar_shade(int piece);

/* A short line with its marker, as an SVG element. */
void pen_write_sample(FILE *out, int colour);
