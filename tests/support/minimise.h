/* Driving the library from a test, with options written as "key=value key=value". */
#pragma once

#include "runfile/archive.h"
#include "support/harness.h"
#include <easgd.h>

/* A handle on all ranks of a test that runs under mpirun. */
easgd *handle_with(const char *options, ...) __attribute__((format(printf, 1, 2)));

/* Minimises, and destroys the handle. The status and the message go to the result. */
error minimise(easgd *handle, size_t n, double *x, easgd_gradient_fn *gradient, void *user);

/* A column of a run file; the caller frees it. */
double *run_column(const char *run, const char *path, size_t *count);

/* Whether an attribute of a run file is this text. */
bool run_says(const char *run, const char *group, const char *name, const char *text);

/* The loss |x|^2 / 2 under gradient noise of deviation *(double *)user, which depends on the worker and its
 * step alone. */
easgd_gradient_fn noisy_bowl;

int test_workers(void);
