/* The objective of a small linear regression in closed form, so that a plot can draw its contours. */
#pragma once

#include "train/problem.h"

/* G (n x n) and then m (n), for the caller to free, such that the objective is p.G.p / 2 - m.p + a constant.
 * p is the coefficients and then the intercept, in the user's units. NULL for any other model. */
double *quadratic_measure(const comm *readers, problem *prepared, double l2, error *err);

/* As /quadratic/gram and /quadratic/moment. */
void quadratic_store(size_t features, const double *quadratic, archive *file, error *err);
