/* What a solve leaves behind: its trace, its run file and the exports of x. Only rank 0 keeps a record. */
#pragma once

#include "base/file.h"
#include "base/lock.h"
#include "base/replacement.h"
#include "solve/input.h"
#include "solve/solver.h"

enum { MOST_TRACED_UNKNOWNS = 1000 };

typedef struct record {
    const settings *options;
    const solve_input *input;
    file_lock held;
    struct solve_output {
        replacement swap;
        job_result result;
    } * outputs; /* `out`, then the exports */
    size_t output_count;
    double start_residual;   /* in the user's units */
    bool kept_old;           /* the solve gained nothing, so `out` stays as it was */
    double next_publication; /* in seconds of the solve */
    series center, path;
    double *x;         /* room for a point in the user's units */
    double *quadratic; /* (n + 1) x n: A^T A / m, then A^T b / m; NULL if it is not kept */
    json_t *names;     /* of the unknowns, if they are few */
    error trouble;     /* the first failure of `record_observe` */
} record;

/* Claims the outputs, and refuses to overwrite any unasked. Call it before reading any data. */
easgd_status record_open(const settings *options, record *out, error *err);

/* Collective, and agrees on err. Gets ready for the task's solver. */
easgd_status record_start(record *log, const solve_input *input, error *err);

/* A solver's `observe`: adds to the trace, tells the progress, and now and then publishes the run file. */
void record_observe(void *self, const solver *state, const double *point, double residual_norm, double when);

/* Writes the run file and the exports. */
easgd_status record_finish(record *log, const solver *state, json_t *summary, error *err);

/* Puts back the old outputs that nothing better has replaced. A zeroed record is allowed. */
void record_close(record *log, const logger *logs);
