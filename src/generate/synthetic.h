/* Synthetic problems: a truth drawn from the seed, and any row of it on demand. */
#pragma once

#include "data/row_buffer.h"
#include "data/schema.h"
#include "generate/kinds.h"

/* Turns features `first` and `second` by one angle. */
typedef struct turn {
    size_t first, second;
    double cosine, sine;
} turn;

/* The users, or the items. */
typedef struct rating_side {
    size_t count;
    shuffle by_popularity;
    float *truth;   /* count x (rank + 1): a bias, and a vector */
    int32_t *codes; /* of each in the table's schema; NULL if rows hold their numbers */
} rating_side;

struct synthetic {
    const synthetic_kind *kind;
    uint64_t seed, part;
    size_t width, classes; /* no classes for a problem of targets */
    label_layout layout;
    row_axes axes;
    element_type type; /* in which rows are drawn */
    size_t draws;      /* of a sparse row; zero for dense rows */
    double noise;
    int64_t rows; /* if the kind decides how many there are; otherwise 0 */

    /* The model that explains the labels, as /model has it: with two classes, one output scores the second.
     * There are no outputs if no linear model does.
     */
    size_t outputs;
    double *coefficients, *intercept; /* outputs x width; outputs */
    double *centers;                  /* classes x width, or NULL */

    struct scan_geometry {
        size_t height, width, angles, rays; /* rays at each angle */
        double deviation;                   /* of the noise in a ray */
    } scan;

    schema table; /* has columns if the kind names them */
    size_t rank;
    rating_side sides[2];

    bool uniform;
    double low, high;
    double *spreads; /* width singular values, or NULL */
    turn *turns;     /* their rotation */
    size_t turn_count;
    int32_t *by_popularity; /* width columns, or NULL */
};

/* `kind` is linear, classes, sparse, surrogate, images, tomography or ratings. Chooses the options that have
 * no value, and refuses any that the kind does not use. */
easgd_status synthetic_create(const char *kind, settings *s, synthetic *out, error *err);

/* Replaces the contents of a labelled buffer of the problem's type and layout, sparse if the problem has
 * draws. A row depends on its number alone, so any rank can make any of them. */
easgd_status synthetic_rows(const synthetic *source, int64_t first, size_t count, row_buffer *out,
                            error *err);

/* A zeroed one is allowed. */
void synthetic_free(synthetic *source);
