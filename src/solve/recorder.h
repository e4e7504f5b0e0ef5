/* What a solve leaves behind: its trace, its run file and the exports of x. Rank 0 does the recording. */
#pragma once

#include "runfile/runfile.h"
#include "solve/input.h"
#include "solve/result.h"

enum { MOST_TRACED_UNKNOWNS = 1000 };

typedef struct recorder {
    const solve_config *config;
    const solve_input *input;
    const solver *solvers; /* one for each right-hand side; the trace follows the first */
    runfile *file;
    output_file *exports;
    double start_residual; /* in the user's units */
    series center, path, ridges;
    double *x;         /* room for n x sides numbers */
    double *quadratic; /* (n + 1) x n: A^T A / m, then A^T b / m; NULL if it is not kept */
    text_list names;   /* of the unknowns, if they are few */
    error trouble;     /* the first failure of `recorder_observe` */
} recorder;

/* Collective. Locks the outputs, and refuses to overwrite any unasked. Call it before reading any data. */
easgd_status recorder_open(const comm *world, const solve_config *config, settings *s, const logger *logs,
                           recorder *out, error *err);

/* Collective, and agrees on err. Gets ready for the input's solvers, and puts `ridges` in the user's units.
 */
easgd_status recorder_start(recorder *rec, const solve_input *input, const solver *solvers, error *err);

/* A solver's `observe`: adds to the trace, tells the progress, and now and then publishes the run file. */
void recorder_observe(void *self, const solver *state, const double *point, double residual_norm,
                      double when);

/* Writes the run file and the exports, and gives the result its `names` and `kept_old`. */
easgd_status recorder_finish(recorder *rec, solve_result *result, error *err);

/* Puts back the old outputs that nothing better has replaced. A zeroed recorder is allowed. */
void recorder_close(recorder *rec, const logger *logs);
