/* What the methods of least squares share: the best x, what is known of its error, and when to stop. */
#pragma once

#include "base/logger.h"
#include "base/series.h"
#include "runfile/stop_reason.h"
#include "solve/config.h"
#include "solve/factors/factor.h"
#include "solve/system.h"

/* A probe starts with normal entries. At this length it counts as gone, which is also about the chance that
 * it has missed a direction. */
#define PROBE_SHRUNK 1e-4

/* The bounds leave out small constants, so no estimate goes below a few units in the last place. */
#define LEAST_FLOOR 1e-15

/* Settled is within the tolerance, or as close as float64 allows. If that is not close enough it is a
 * failure, and if it is, the solve has converged. */
extern const stop_reason solve_settled, solve_converged, solve_stalled, solve_out_of_steps, solve_out_of_time,
    solve_signalled;

/* The stops that the user asked for, which are successes short of convergence. */
extern const stop_reason solve_took_steps, solve_reached_residual;

/* Entries of x up to `count` stay between low and high, of which one may be infinite. */
typedef struct box {
    double low, high;
    size_t count; /* 0 for no bounds */
} box;

static inline double box_clip(const box *bounds, size_t j, double value)
{
    return j >= bounds->count     ? value
           : value < bounds->low  ? bounds->low
           : value > bounds->high ? bounds->high
                                  : value;
}

static inline bool box_touches(const box *bounds, size_t j, double value)
{
    return j < bounds->count && (value <= bounds->low || value >= bounds->high);
}

/* An entry of the projected gradient: zero where descent would leave the box. */
static inline double box_slope(const box *bounds, size_t j, double value, double gradient)
{
    bool held = j < bounds->count && (gradient > 0 ? value <= bounds->low : value >= bounds->high);
    return held ? 0 : gradient;
}

void box_project(const box *bounds, double *x);

/* Figures for the current x. NaN means unknown. */
typedef struct accuracy_estimate {
    double residual_norm; /* |A x - b|, without the ridge */
    double condition, rank;
    double error;                  /* |x - solution| / |x|, for the numbers exactly as stored */
    double floor;                  /* the same for what rounding A and b to float64 can do to the solution */
    double inverse, amplification; /* the 2-norm and the Frobenius norm of A's pseudo-inverse */
    double nullity; /* if the rank is unknown: a chi-squared draw with that many degrees of freedom */
} accuracy_estimate;

#define UNKNOWN_ACCURACY ((accuracy_estimate){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN})

typedef enum factor_role { KEPT_NOTHING, KEPT_OF_A, KEPT_OF_TRANSPOSE, KEPT_PRECONDITIONER } factor_role;

/* The factor that settled a solve. It serves other right-hand sides, and gives standard errors. */
typedef struct kept_factor {
    factor_role role;
    factor f;
    double defect;      /* of A: the share of the error that a correction leaves, at most */
    double smallest;    /* a preconditioner: the smallest singular value of A N... */
    conditioning norms; /* ...and what LSQR has found of A */
} kept_factor;

/* Of the elastic method's last round. */
typedef struct elastic_figures {
    int workers;  /* 0 if there was no round */
    double alpha; /* NaN for none */
    int64_t tau;  /* 0 for none */
    char transport[OPTION_CHOICE_SIZE];
} elastic_figures;

enum { METHODS_TEXT_SIZE = 128 };

typedef struct solver solver;

/* Each rank has its own, and they move in step. */
struct solver {
    const linear_system *system;
    const solve_config *config;
    const logger *logs;
    double tolerance;
    double began, deadline; /* on this rank's clock; the traces count from `began` */
    int64_t step_limit;

    box bounds;
    double stop_residual; /* NaN for none */

    /* The solvers of the later right-hand sides follow this one in memory. */
    size_t side, later_sides;
    kept_factor kept;

    double *x;
    accuracy_estimate estimate;
    const stop_reason *stop; /* NULL while it runs */

    int64_t steps, samples;          /* samples are rows read */
    char methods[METHODS_TEXT_SIZE]; /* those used so far, in order */
    series workers;                  /* of a method that runs on the engine, on rank 0 */
    elastic_figures elastic;

    /* Optional: gets each point whose residual is known, and the clock time at which it was reached. It makes
     * no collective calls. */
    void (*observe)(void *self, const solver *state, const double *point, double residual_norm, double when);
    void *observer;
};

static inline bool solver_running(const solver *s, const error *err) { return !s->stop && !failed(err); }

/* Starts at x = 0, with the tolerance and limits of the config. Not collective. */
easgd_status solver_create(const linear_system *system, const solve_config *config, solver *out, error *err);
void solver_free(solver *s);

/* Collective, and agrees on err. A solver for a problem on the way to that of `outer`: without bounds, trace
 * or limit on its steps, and with the same deadline. */
easgd_status solver_create_inner(const solver *outer, const linear_system *system, solver *out, error *err);

/* Adds a method to those used, unless it is among them. */
void solver_use(solver *s, const char *method);

/* For a point that was reached just now, or at the clock time `when`. */
void solver_observe(const solver *s, const double *point, double residual_norm);
void solver_observe_at(const solver *s, const double *point, double residual_norm, double when);

/* Counts a step that read every row. */
void solver_count_pass(solver *s);

/* x is about to change, so what was known of it no longer holds. */
void solver_forget(solver *s);

/* Not collective: whether this rank has been told to stop or is out of time. */
bool solver_interrupted(const solver *s);

/* Collective. Ends the solve if any rank is interrupted or the steps are spent; false once it has ended. */
bool solver_may_continue(solver *s);

/* Collective. Ends the solve if the residual of x is down to the one that the user named. */
bool solver_reached_residual(solver *s, double residual_norm);

/* Collective. Goes back to an earlier point if that has the lower objective. `scratch` holds n numbers. */
void solver_keep_better(solver *s, const double *earlier, double *scratch);

/* Takes over the factor if the solve has settled, and otherwise frees it. */
void solver_keep_factor(solver *s, factor *f, factor_role role);

/* Whether passes are so cheap that x should be refined to the last digit. */
bool solver_is_small(const solver *s);

/* part / whole, where 0 / 0 is 0. */
double relative(double part, double whole);

/* The floor of an estimate, from the first-order perturbation bound for least squares (Wedin 1973), with each
 * column perturbed in proportion to its own norm. `norms` are A's; the factor supplies the scaling. */
double rounding_floor(const factor *f, const conditioning *norms, const double *x, double residual_norm);

/* Whether the error found is within the tolerance, or no larger than rounding would explain. */
bool solver_is_close(const solver *s);
