/* Charts as a gnuplot script that holds its own data and writes to standard output. */
#pragma once

#include "report/chart.h"
#include <stdio.h>

typedef enum medium { MEDIUM_TEXT, MEDIUM_SVG, MEDIUM_PNG, MEDIUM_PDF } medium;

typedef struct canvas {
    medium kind;
    int width, height; /* of one chart without its legend: pixels, or characters for text */
    bool colour;       /* text may use ANSI colours */
    int serial;        /* keeps apart the element names of several SVGs in one page */
    const char *title; /* above all charts; may be NULL */
} canvas;

/* The charts have fitted axes. Text puts them one below the other, and pictures in a grid. */
void script_write(FILE *out, const canvas *on, chart *const *charts, size_t count);
