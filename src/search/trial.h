/* One trial: a run of one worker on this rank, at one learning rate. */
#pragma once

#include "search/strategy.h"
#include "train/problem.h"

/* A full trial is evaluated this many times along its way, besides at its two ends. */
enum { CURVE_INTERVALS = 20, MOST_CURVE_ROWS = CURVE_INTERVALS + 4 };

/* Of a fixed size and without pointers, so that it can be sent as it is. */
typedef struct trial_result {
    double row[TRIAL_WIDTH];
    size_t curve_rows;
    double curve[MOST_CURVE_ROWS][CURVE_WIDTH];
} trial_result;

/* A trial that diverges is a result. Returns EASGD_STOPPED, and leaves err alone, when it was asked to stop.
 * The logger's progress function is called every few milliseconds. */
easgd_status trial_run(problem *data_problem, const settings *prepared, trial_spec spec, const logger *logs,
                       trial_result *out, error *err);
