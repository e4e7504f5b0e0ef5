/* The methods of least squares and their stages. Each is collective, agrees on err, improves the solver's x,
 * and sets its stop reason if nothing more is to be done. */
#pragma once

#include "solve/solver.h"

/* Tries the stages below from the cheapest up, until one settles. The method `lsqr` leaves out Kaczmarz. */
void solve_by_default(solver *s, error *err);

/* What that comes to for a solver with bounds. */
void solve_within_bounds(solver *s, error *err);

/* Kaczmarz sweeps over the rows, for as long as the residual falls quickly. */
void kaczmarz_stage_sweeps(solver *s, error *err);

/* One block Kaczmarz step, onto a sample of several times n rows, which solves a consistent system. Returns
 * the sample's condition number with scaled columns, or infinity. */
double kaczmarz_stage_block(solver *s, error *err);
size_t block_rows(const linear_system *system);

/* At most `budget` iterations of LSQR: with a factor of A, or with the scaling of its columns. The first
 * returns the condition number with scaled columns, which is infinite if it is unknown or the factor left a
 * null space. */
double iterate_with_factor(solver *s, const factor *f, int64_t budget, error *err);
void iterate_with_scaling(solver *s, int64_t budget, error *err);

/* LSQR without scaling, whose early iterates leave out the small singular values, and the noise with them. */
void iterate_to_residual(solver *s, int64_t budget, error *err);

/* Exact arithmetic would be done after the shorter side in iterations. Rounding repeats the large singular
 * values, which on a small, ill-posed system takes many times that. */
static inline int64_t residual_search_budget(const linear_system *system)
{
    return 2 * (int64_t)(system->rows < system->n ? system->rows : system->n) + 2000;
}

/* Iterative refinement from `start`, with a factor of A. It leaves x alone if the factor is not `trusted` and
 * proves a poor one. */
void refine(solver *s, const factor *f, bool trusted, const double *start, error *err);

/* One correction of it, from the residual's norms and the gradient at x, which becomes the correction.
 * Returns the length of that as A sees it. Not collective. */
double refine_once(solver *s, const factor *f, double defect, residual_norms norms, double *gradient);

/* Refinement of a wide system, with a factor of A^T. */
void refine_wide(solver *s, const factor *f, error *err);

/* Row by row: randomized Kaczmarz, the average of its iterates' tail, and elastic workers. */
void solve_by_kaczmarz(solver *s, error *err);
void solve_by_averaging(solver *s, error *err);
void solve_by_elastic(solver *s, error *err);
