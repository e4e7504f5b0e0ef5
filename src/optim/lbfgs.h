/* Limited-memory BFGS with a weak Wolfe line search (Nocedal and Wright, Numerical Optimization, chapter 7).
 * The caller owns the loop: it evaluates lbfgs_trial and passes the result to lbfgs_advance. */
#pragma once

#include "base/error.h"
#include "optim/bounds.h"

typedef struct lbfgs_config {
    size_t n;

    /* Optional. Multiplies a vector by an estimate of the inverse Hessian. */
    void (*precondition)(void *context, double *vector);
    void *context;
    double first_step; /* without one: the length of the first trial step */

    /* It has converged when what is left to gain is under
     * tolerance x (floor + the smaller of |value| and ceiling - value). */
    double tolerance, floor, ceiling;

    /* The start is near the optimum and the preconditioner is to scale, so a small gap alone ends it. */
    bool trusts_gap;

    double rounding; /* relative error of the function's arithmetic */

    const parameter_bounds *bounds; /* optional: no trial leaves them */
} lbfgs_config;

typedef enum lbfgs_state {
    LBFGS_SEARCHING,
    LBFGS_CONVERGED,
    LBFGS_STALLED, /* no step lowers the value: the gradient is lost in rounding, or is not the value's */
} lbfgs_state;

typedef struct lbfgs_result {
    const double *x; /* the best point; valid until the next lbfgs_advance */
    double value;
    double
        gap; /* g.H.g / 2, with H the estimated inverse Hessian: the predicted distance to the least value */
} lbfgs_result;

typedef struct lbfgs lbfgs;

/* The first trial is `start`. NULL after a failure. */
lbfgs *lbfgs_create(const lbfgs_config *config, const double *start, error *err);

/* NULL is allowed. */
void lbfgs_free(lbfgs *solver);

const double *lbfgs_trial(const lbfgs *solver);

/* Takes the value and the gradient at the trial. A value that is not finite only shortens the step. */
lbfgs_state lbfgs_advance(lbfgs *solver, double value, const double *gradient);

lbfgs_result lbfgs_best(const lbfgs *solver);
