/* What a system's fit would be at any ridge, from its singular values. */
#pragma once

#include "solve/solver.h"

/* The ridges that are compared: ten to a decade, downward from `top`. */
enum { RIDGES_PER_DECADE = 10, RIDGE_COUNT = 28 * RIDGES_PER_DECADE };

/* H is the matrix that turns b into the fitted values. */
typedef struct ridge_fit {
    double ridge;
    double squares;  /* |b - H b|^2 */
    double slack;    /* tr(I - H): the rows less the degrees of freedom */
    double variance; /* tr(H^2) */
} ridge_fit;

/* Robust generalised cross-validation (Lukas). The plain score, squares m / slack^2, estimates the error of
 * predicting a row that was left out. It is flat toward small ridges, where chance then often puts its
 * minimum, so it is raised in proportion to the variance of the fit. */
double ridge_score(const ridge_fit *fit, size_t rows);

/* Collective, and agrees on err. The ridges of `fits` are given, in falling order. Fills in the rest for the
 * solver's b, and returns how many it has filled, the same on every rank: 0 if the solve has ended. A large
 * system may leave out ridges that are well past the best. The system's own ridge is ignored. */
size_t spectrum_fit(solver *s, const linear_system *system, size_t count, ridge_fit *fits, error *err);
