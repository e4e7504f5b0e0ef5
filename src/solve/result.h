/* What a solve found. */
#pragma once

#include "solve/input.h"
#include "solve/solver.h"

/* In the user's units. NaN means unknown. With several right-hand sides, the norms are over all of them, and
 * the reason, the error and the noise are those of the worst. */
typedef struct solve_result {
    const stop_reason *reason; /* NULL if there is no result */
    const char *method;
    char methods_used[METHODS_TEXT_SIZE];
    size_t rows, columns, sides;
    double rank, residual_norm, condition, estimated_error, tolerance;
    double noise_share; /* the error that noise like the residual causes in x, over |x| */
    double chosen_l2;   /* NaN unless it was chosen */
    double at_bounds;   /* entries of x; NaN without bounds */
    int64_t steps;
    double epochs, seconds;
    int ranks;
    elastic_figures elastic;
    double *x, *standard_errors; /* columns x sides; the second may be NULL */
    double *residual_norms;      /* of each side */
    bool intercept;              /* it is the last row of x */
    text_list names, side_names; /* of the unknowns, if they are few or have names; of several sides */
    bool kept_old;               /* the solve gained nothing, so `out` stays as it was */
} solve_result;

/* Not collective. From the solvers of all sides, each with its final stop reason. `unit_errors` are the
 * standard errors for noise of unit size, or NULL. Free the result in any case. */
easgd_status solve_result_make(const solver *solvers, const solve_input *input, const double *unit_errors,
                               solve_result *out, error *err);

/* Whether it is what the user asked for. */
bool is_success(const stop_reason *reason);

/* A new object, as it is stored in /summary. */
json_t *solve_result_summary(const solve_result *result);

/* The summary, which for few unknowns also lists `solution`, `standard_errors` and `names`. NULL if there is
 * no result. */
json_t *solve_result_to_json(const solve_result *result);

/* A zeroed one is allowed. */
void solve_result_free(solve_result *result);
