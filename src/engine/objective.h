/* What the engine minimises. Built-in models, least squares and a user's callback all enter this way. */
#pragma once

#include "comm/comm.h"
#include "data/epoch_order.h"
#include "engine/progress.h"
#include "kernel/panels.h"
#include "kernel/update.h"
#include "optim/lbfgs.h"
#include "runfile/archive.h"

typedef struct step_request {
    void *x;              /* the worker's parameters */
    double learning_rate; /* of this step */
    int worker, workers;
    int64_t step;     /* this worker's steps so far */
    const span *work; /* the step takes `count` positions of it, after the `used` ones */
    size_t count;
    span next;       /* what the worker's next step will probably start on; empty if that is unknown */
    double fraction; /* of the run that comes before it */
} step_request;

typedef struct step_result {
    double loss;         /* mean over the batch */
    double read_seconds; /* spent waiting for rows; starts at zero */
} step_result;

/* Sums over rows, so that the parts of several ranks add up. Starts zeroed; a count of zero means that the
 * figure does not apply. */
typedef struct evaluation {
    double train_loss, train_count;
    double validation_loss, validation_count;
    double validation_correct, classified_count;
    double stopping_loss, stopping_count; /* of the rows of the option stop-holdout */
} evaluation;

/* The center is evaluated at least this often in a run, whatever that costs. */
enum { FEWEST_EVALUATIONS = 20 };

typedef struct evaluation_request {
    bool whole;      /* every row, at the end of a run; otherwise a fixed sample that is quick to score */
    int part, parts; /* score only this share of those rows */
} evaluation_request;

/* The whole objective, with its L2 term, as a function of a point of solver.n doubles. */
typedef struct full_objective {
    void *self;
    lbfgs_config solver;

    /* Collective: the most passes to spend on refining x, after so many steps. It may be 0. */
    int64_t (*allow_passes)(void *self, const void *x, int64_t steps, error *err);

    bool rank_0_alone; /* a pass is too quick to share out */
    double unit;       /* turns a value into the user's units */
    void (*to_point)(void *self, const void *x, double *point);
    void (*to_parameters)(void *self, const double *point, void *x);

    /* This part's share of the value and of the gradient. The shares of all parts add up. */
    double (*evaluate)(void *self, const double *point, int part, int parts, double *gradient, error *err);
} full_objective;

/* What a program that uses the library may add. All is optional, and runs on the thread that drives the
 * session. */
typedef struct caller_hooks {
    void *self;
    void *worker_x;                 /* memory for the worker's parameters, in place of its own */
    const parameter_bounds *bounds; /* on the parameters of every step, and on the model */

    /* On rank 0: sets the validation figures of a center. */
    void (*validate)(void *self, const void *center, scores *found, error *err);

    /* On a worker: bytes for its part of a checkpoint, which stay the caller's; and the same after a resume.
     */
    const void *(*save_state)(void *self, size_t *bytes, error *err);
    void (*restore_state)(void *self, const void *state, size_t bytes, error *err);
} caller_hooks;

typedef struct objective {
    void *self;
    element_type type; /* of the parameters: ELEMENT_F32 or ELEMENT_F64 */
    size_t size;       /* parameters in memory, in a layout that is the same on every kind of CPU */
    int64_t rows;      /* rows in an epoch; 0 if it has none, and then a step takes one position */

    /* Rough nanoseconds of one row in a step, and of one quick evaluation. They stand in for the clock in
     * a deterministic run, so they must come from sizes alone. 0 if unknown. */
    double row_cost, evaluation_cost;

    /* If each host has rows of its own, this host's share of them all; otherwise 0. */
    double host_share;

    bool convex; /* false if unknown */

    /* The loss of a constant prediction. A center that ends far above both this and its starting loss has
     * diverged. 0 if unknown: then only values that are not finite count. */
    double baseline_loss;
    bool holds_out; /* some training rows, which give each evaluation a stopping loss */

    /* What a resumed run must share with the saved one, as an object whose keys read well in a message:
     * {"training rows": 60000}. Needed on rank 0; may be NULL. */
    json_t *identity;

    /* A step has two halves, with the exchange between them. `forward_backward` does all that reads x.
     * `apply_gradient` then gives the batch's mean gradient, without the L2 term, to the update. It is NULL
     * if the caller has the optimizer. */
    easgd_status (*forward_backward)(void *self, const step_request *request, step_result *out, error *err);
    void (*apply_gradient)(void *self, update *step);

    /* The parameters that make up matrices, for the optimizers that take those whole. */
    const panel_matrix *matrices;
    size_t matrix_count;

    /* Optional, for streamed rows. Spans then hold up to span_rows positions, and each is announced before
     * its first step, in order, at most one ahead of the span in use. */
    int64_t span_rows;
    void (*expect)(void *self, const span *work);
    void (*forget_spans)(void *self, error *err); /* those announced will not be finished */

    /* Optional and collective. Hears which ranks `evaluate` and `full` are called on from now on. */
    void (*regroup)(void *self, const comm *present, error *err);

    const full_objective *full; /* for the option refine; may be NULL */

    /* Optional, on rank 0. Adjusts the best center to the rows of stop-holdout, once the steps are over. */
    void (*calibrate)(void *self, void *x, error *err);

    /* Optional; without it the center's loss is the mean of the workers'. Never runs beside
     * `forward_backward` or itself in one process, but may run on another thread, so it makes no MPI calls.
     * With eval-every set, it is always called on every rank, as part `rank` of `size`. */
    easgd_status (*evaluate)(void *self, const void *x, const evaluation_request *request, evaluation *out,
                             error *err);

    /* Optional, on rank 0, before each `evaluate` and on its thread. Works out the part of a center that
     * follows from the rest, and that no step reads. */
    void (*complete)(void *self, void *x, bool whole, error *err);

    /* Optional, when memory has padding or another order than files: moves values between the `size` in
     * memory and the `stored_size` of /model/parameters. They only reorder, so they serve optimizer state
     * too. */
    size_t stored_size;
    void (*to_stored)(void *self, const void *x, void *stored);
    void (*from_stored)(void *self, const void *stored, void *x);

    /* Optional, for --trace-parameters: the stored_size parameters in the user's units. */
    void (*to_user_units)(void *self, const void *x, double *out);

    /* Optional. Adds to a run file what goes with /model/parameters. On rank 0, on the thread of `evaluate`.
     */
    void (*describe)(void *self, const void *x, archive *file, error *err);

    /* Optional, for a finished run, on rank 0: its L2 term, and more figures for its summary. */
    double (*penalty)(void *self, const void *x);
    void (*summarise)(void *self, const void *x, const scores *model, json_t *summary);

    /* Optional, on rank 0. Adds to the file of a finished run, which has stepped on so many rows. */
    void (*describe_finished)(void *self, const void *x, int64_t samples, archive *file, error *err);

    caller_hooks caller;
} objective;

static inline size_t stored_size(const objective *of) { return of->to_stored ? of->stored_size : of->size; }
