/* A user's function at one point, averaged over its workers and rows: the calls that are not steps. */
#pragma once

#include "api/callback.h"
#include "comm/comm.h"

/* Points and gradients are n doubles, whatever the function's precision. All include the L2 term. */
typedef struct callback_mean {
    const comm *world;
    callback *function;
    size_t batch;
    double l2;
    void *x;          /* the point, in the function's precision */
    double *gradient; /* of one call, and then of the last sample, with its sums behind it */
    int64_t passes;
} callback_mean;

/* Free it after a failure too. */
easgd_status callback_mean_create(const comm *world, callback *function, const settings *s,
                                  callback_mean *out, error *err);
void callback_mean_free(callback_mean *mean);

typedef struct sample_request {
    int64_t calls;      /* by each worker; call i always gets the same rows */
    int64_t first_step; /* call i is told that it is this step + i */
    double *losses;     /* optional: gets those of this worker's calls */
} sample_request;

typedef struct sample_result {
    double loss;
    const double *gradient; /* valid until the next call */
    double noise;           /* the squared length that the gradient would have if its true mean were zero */
} sample_result;

/* Collective, and agrees on err. */
sample_result callback_mean_sample(callback_mean *mean, const double *point, sample_request request,
                                   error *err);

/* For full_objective, whose parts must be the world's ranks. */
double callback_mean_share(void *self, const double *point, int part, int parts, double *gradient,
                           error *err);
