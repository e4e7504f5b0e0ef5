/* A library user's gradient function, as an objective. */
#pragma once

#include "engine/objective.h"
#include "options/settings.h"
#include <easgd.h>

typedef struct callback {
    easgd_gradient_fn *in_double; /* one of the two, or in a session neither */
    easgd_gradient_float_fn *in_float;
    void *user;
    element_type type;
    size_t n;
    const parameter_bounds *bounds; /* or NULL */
    uint64_t seed;
    int64_t rows;
    int64_t *rows_of_step; /* a batch of row numbers */
    void *gradient;
    const void *given_gradient; /* in a session, in place of that */
} callback;

/* The most rows of one call; 0 if the option rows is not set. */
size_t callback_batch_rows(const settings *s);

/* Returns the loss on the first `count` rows of `rows_of_step`, and leaves the gradient in `gradient`. */
double callback_call(callback *function, int worker, int workers, int64_t step, size_t count, const void *x,
                     error *err);

/* Fills `rows_of_step`, if there are rows. */
void callback_take_rows(callback *function, const step_request *request);

/* Allocates the callback's buffers, and describes it. */
easgd_status callback_prepare(callback *function, const settings *s, objective *out, error *err);
void callback_release(callback *function);

/* The distance between the gradient at x and central differences of the loss, relative to their size. */
easgd_status callback_check(callback *function, const settings *s, const double *x, double *relative_error,
                            error *err);
