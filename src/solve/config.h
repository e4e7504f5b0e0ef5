/* A solve's options, resolved. */
#pragma once

#include "options/settings.h"

typedef enum solve_method {
    SOLVE_AUTO,
    SOLVE_LSQR,
    SOLVE_KACZMARZ,
    SOLVE_AVERAGED,
    SOLVE_ELASTIC
} solve_method;
typedef enum row_sampling { SAMPLING_NORM, SAMPLING_UNIFORM, SAMPLING_CYCLIC } row_sampling;

typedef struct solve_config {
    solve_method method;
    bool by_rows; /* the method takes sampling, relaxation and block */
    row_sampling sampling;
    double relaxation;
    int64_t block;
    uint64_t seed;

    double tolerance, max_time; /* the second is infinite for none */
    int64_t step_limit;
    bool tolerance_given, steps_given;

    double l2;
    bool choose_l2;
    bool bounded;
    double low, high;     /* infinite for none */
    double stop_residual; /* NaN for none */
    bool standard_errors; /* they were asked for */
    bool intercept, trace_parameters, force;
    const char *rhs, *start; /* NULL for none */
    const char *out;
    const text_list *exports;
    const settings *options; /* to hand to the readers and the engine, and to store */
} solve_config;

/* Also notes its choices in the options, which must outlive the config. */
easgd_status solve_config_resolve(settings *s, solve_config *out, error *err);
