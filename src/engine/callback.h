/* A library user's gradient function, as an objective. */
#pragma once

#include "engine/objective.h"
#include "options/settings.h"

typedef struct callback {
    easgd_gradient_fn *in_double; /* one of the two */
    easgd_gradient_float_fn *in_float;
    void *user;
    size_t n;
    uint64_t seed;
    int64_t rows;
    int64_t *dealt; /* a batch of row numbers */
    void *gradient;
} callback;

/* Allocates the callback's buffers, and describes it. */
easgd_status callback_prepare(callback *function, const settings *s, objective *out, error *err);
void callback_release(callback *function);

/* The distance between the gradient at x and central differences of the loss, relative to their size. */
easgd_status callback_check(callback *function, const settings *s, const double *x, double *relative_error,
                            error *err);
