/* What a solve found. */
#pragma once

#include "solve/solver.h"

/* In the user's units. NaN means unknown. */
typedef struct solve_result {
    const stop_reason *reason; /* NULL if there is no result */
    const char *method;
    char methods_used[METHODS_TEXT_SIZE];
    size_t rows, columns;
    double rank, residual_norm, condition, estimated_error, tolerance;
    int64_t steps;
    double epochs, seconds;
    int ranks;
    elastic_figures elastic;
    double *x;
    bool intercept;  /* it is the last entry of x */
    text_list names; /* of the unknowns, if they are few */
    bool kept_old;   /* the solve gained nothing, so `out` stays as it was */
} solve_result;

/* A new object, as it is stored in /summary. */
json_t *solve_result_summary(const solve_result *result);

/* The summary, which for few unknowns also lists `solution` and `names`. NULL if there is no result. */
json_t *solve_result_to_json(const solve_result *result);

/* A zeroed one is allowed. */
void solve_result_free(solve_result *result);
