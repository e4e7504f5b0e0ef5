/* Steps that lower the objective and keep x within its bounds. */
#pragma once

#include "solve/solver.h"

typedef struct bounded_descent {
    solver *s;
    double *gradient; /* at x */
    residual_norms norms;
    double measured_squares; /* of the last residual that was computed, and not inferred */
    double *column_norms, *direction;
    double *trial, *trial_gradient, *scratch; /* n, n and 2 x LANE_COUNT x n */
} bounded_descent;

/* Collective, and agrees on err. The gradient is not known until descent_measure. */
easgd_status descent_create(solver *s, bounded_descent *out, error *err);
void descent_free(bounded_descent *d);

/* Collective. Gives every rank the x of rank 0, and computes its gradient and residual. */
void descent_measure(bounded_descent *d, bool extended);

/* Collective. The share of the direction at which x first meets a bound, which may be 0 or infinite. */
double descent_room(const bounded_descent *d);

/* Collective. Goes that share of the direction, or a half, a quarter or an eighth of it, clipping x, if that
 * lowers the objective. Otherwise it goes only as far as `room`, which must be downhill. */
void descent_search(bounded_descent *d, double share, double room);

/* Collective. Whether the ridge alone proves that x is within the tolerance, given a bound on |x - solution|.
 * If so, the solve has settled. */
bool descent_certify(bounded_descent *d, double distance);

/* The ridge as a lower bound on the curvature; 0 if it spares a column. */
static inline double least_curvature(const linear_system *system)
{
    return system->penalised == system->n ? system->ridge : 0;
}

/* Collective. Up to `budget` passes of conjugate gradients on the entries that no bound holds. `evenly`
 * leaves the columns unscaled. */
void descend_by_gradients(bounded_descent *d, bool evenly, double budget);

/* Collective, and agrees on err. Sweeps of Kaczmarz steps on the dual, if there is a ridge and they do well.
 */
void descend_by_sweeps(bounded_descent *d, error *err);
