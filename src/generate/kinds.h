/* The kinds of synthetic problems. */
#pragma once

#include "base/random.h"
#include "options/settings.h"

typedef struct synthetic synthetic;

typedef struct drawn_row {
    double *values;   /* NULL in an image... */
    uint8_t *pixels;  /* ...which has these */
    int32_t *columns; /* NULL if dense */
    size_t count;
    int64_t number; /* among the rows */
    double *labels;
} drawn_row;

typedef struct synthetic_kind {
    const char *name;
    int64_t features, classes, draws;
    double noise;
    /* A kind has one of these two. The first is for one that sets its own sizes, and any truth. */
    void (*lay_out)(synthetic *source, const settings *s, error *err);
    void (*draw_truth)(synthetic *source, const settings *s, random_stream *stream, error *err);
    void (*draw_row)(const synthetic *source, random_stream *stream, drawn_row *row);
} synthetic_kind;

extern const synthetic_kind surrogate_kind, images_kind, tomography_kind, ratings_kind;
