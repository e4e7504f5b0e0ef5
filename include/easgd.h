/* libeasgd: minimise a function of your own, train a built-in model or solve least squares, over MPI.
 *
 * With more than one rank, rank 0 holds the center and the others work. With one rank, that rank does both.
 * The library never prints, and never exits but in easgd_abort or after a timeout. A handle serves one thread
 * at a time. libeasgd also holds all of libeasgd_model. */
#ifndef EASGD_H
#define EASGD_H

#include "easgd_model.h"
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct easgd easgd;

/* What a handle is for, which decides the options that it takes. */
typedef enum easgd_job {
    EASGD_MINIMIZE = 0, /* easgd_minimize and sessions: the options marked "library" */
    EASGD_TRAIN = 1,    /* those of easgd train */
    EASGD_SOLVE = 2     /* those of easgd solve */
} easgd_job;

/* What one call of the gradient works on. It belongs to the library and may grow at its end. */
typedef struct easgd_batch {
    int worker;          /* 0 to workers - 1 */
    int workers;         /* ranks - 1, or 1 on a single rank */
    int64_t step;        /* steps that this worker has taken before this one */
    size_t n;            /* entries of x and of the gradient */
    const int64_t *rows; /* the row numbers for this step when the option "rows" is set, else NULL */
    size_t count;        /* entries of rows */
} easgd_batch;

/* One look at the center. It belongs to the library and may grow at its end. A figure that does not
 * apply is NaN. */
typedef struct easgd_progress {
    double seconds;
    int64_t steps;   /* of all workers together */
    int64_t samples; /* rows used; the steps without the option "rows" */
    double epoch;
    double fraction; /* of the planned run, 0 to 1 */
    double train_loss;
    double validation_loss;
    double validation_accuracy;
    size_t n;
    const double *center; /* n entries, valid during the call */
} easgd_progress;

/* Writes the loss and all n entries of the gradient at x, and returns 0. Any other value fails the run
 * on every rank. It must make no collective MPI calls. */
typedef int easgd_gradient_fn(void *user, const easgd_batch *batch, const double *x, double *loss,
                              double *gradient);
typedef int easgd_gradient_float_fn(void *user, const easgd_batch *batch, const float *x, double *loss,
                                    float *gradient);

/* Runs on rank 0, in the calling thread. Returning non-zero finishes the run early, with EASGD_OK. */
typedef int easgd_monitor_fn(void *user, const easgd_progress *progress);

/* Runs on rank 0, in the calling thread, before the monitor. `center` has n entries in the precision of the
 * run. Sets either figure or both, which start as NaN. Returning non-zero fails the run. */
typedef int easgd_validation_fn(void *user, size_t n, const void *center, double *loss, double *accuracy);

/* Gets, on rank 0, each note that the program would print. It may run on another thread. */
typedef void easgd_log_fn(void *user, const char *line);

/* What the last job came to. It belongs to the library and may grow at its end. A figure that does not apply
 * is NaN. */
typedef struct easgd_result {
    const char *status;  /* "finished", "stopped", "diverged" or "failed" */
    const char *reason;  /* such as "completed", "target" or "max-time" */
    const char *run;     /* the path of the run file on rank 0's host, or "" */
    const char *summary; /* a JSON object with every figure, as --json prints it */
    int64_t steps;
    int workers;
    double epochs, seconds;
    double train_loss, validation_loss, validation_accuracy;
    double residual_norm, rank, condition, estimated_error; /* of easgd_solve */
} easgd_result;

/* ---- Handles ---- */

/* Optional, before MPI_Init: lets Debian's Open MPI make windows across hosts. */
EASGD_API void easgd_prepare_mpi(void);

/* Collective. On failure *out may still be set, so that easgd_message can say why; destroy it. The first is
 * for EASGD_MINIMIZE. The last takes the communicator as Fortran has it, or as mpi4py's py2f() gives it. */
EASGD_API easgd_status easgd_create(MPI_Comm comm, easgd **out);
EASGD_API easgd_status easgd_create_for(easgd_job job, MPI_Comm comm, easgd **out);
EASGD_API easgd_status easgd_create_fortran(easgd_job job, int comm, easgd **out);

/* For this process by itself. MPI need not be started, and is not. */
EASGD_API easgd_status easgd_create_alone(easgd_job job, easgd **out);

/* Collective. For all the ranks that mpirun or srun started, or without a launcher for this process alone. It
 * starts MPI if that is needed, and then ends it when the process exits with status 0. */
EASGD_API easgd_status easgd_create_world(easgd_job job, easgd **out);

/* 0 for a handle that is not open. */
EASGD_API int easgd_rank(const easgd *handle);
EASGD_API int easgd_ranks(const easgd *handle);

/* Collective, between jobs. Copies the root's memory to every rank. After a run that lost a rank it fails at
 * once. */
EASGD_API easgd_status easgd_broadcast(easgd *handle, int root, void *memory, size_t bytes);

/* Keys are the command line's flags without the dashes: "lr", "steps", "out". Rank 0's values count. An
 * option that may repeat is set once for each value. A handle of one rank for EASGD_TRAIN or EASGD_SOLVE also
 * takes "workers": the job then runs on that many cores of this host, in processes that the library starts.
 */
EASGD_API easgd_status easgd_set(easgd *handle, const char *key, const char *value);

EASGD_API void easgd_set_log(easgd *handle, easgd_log_fn *log, void *user);

/* NULL unless the last job got as far as to start. Valid until the next job on the handle. */
EASGD_API const easgd_result *easgd_last_result(const easgd *handle);

/* Asks the running job to save a checkpoint and return EASGD_STOPPED. Call it on any rank and any thread; it
 * is safe in a signal handler. */
EASGD_API void easgd_request_stop(void);

/* Ends every rank of the MPI job at once, with this exit status: for a failure outside a session. */
EASGD_API void easgd_abort(int status);

/* Why the last call failed, or "". Valid until the next call on the handle. */
EASGD_API const char *easgd_message(const easgd *handle);

/* Collective. NULL is allowed. A session that is still open fails first. */
EASGD_API void easgd_destroy(easgd *handle);

/* ---- Your own function. These five settings hold for easgd_minimize and for sessions. ---- */

EASGD_API void easgd_set_monitor(easgd *handle, easgd_monitor_fn *monitor, void *user);

/* Its figures go to the trace, and serve the options target-loss, target-accuracy and patience. */
EASGD_API void easgd_set_validation(easgd *handle, easgd_validation_fn *validate, void *user);

/* Keeps lower[i] <= x[i] <= upper[i] wherever the function is called, and in the result. The arrays are
 * copied; either may be NULL, and an entry may be infinite. Rank 0's count. n = 0 removes the bounds. */
EASGD_API easgd_status easgd_set_bounds(easgd *handle, size_t n, const double *lower, const double *upper);

/* Adds memory that each worker saves in its checkpoints and gets back when the run is resumed, such as the
 * state of your optimizer. Register the same sizes in the same order before each run. NULL forgets them all.
 */
EASGD_API easgd_status easgd_register_state(easgd *handle, void *memory, size_t bytes);

/* The same for state of any size. Both run on a worker, in the calling thread, and return 0. `save` points to
 * bytes that stay valid until its next call or the end of the run. `restore` runs before the first step of a
 * resumed run, if that worker's state was found. */
typedef int easgd_save_fn(void *user, const void **state, size_t *bytes);
typedef int easgd_restore_fn(void *user, const void *state, size_t bytes);
EASGD_API void easgd_set_state(easgd *handle, easgd_save_fn *save, easgd_restore_fn *restore, void *user);

/* Collective. x is the start on rank 0 and, on return, the center on every rank. After a divergence
 * it is the last good center. */
EASGD_API easgd_status easgd_minimize(easgd *handle, size_t n, double *x, easgd_gradient_fn *gradient,
                                      void *user);
EASGD_API easgd_status easgd_minimize_float(easgd *handle, size_t n, float *x,
                                            easgd_gradient_float_fn *gradient, void *user);

/* Not collective. Sets *relative_error to the distance between the gradient at x and central differences
 * of the loss, relative to their size: about 1e-8 for a right gradient. The callback must be repeatable. */
EASGD_API easgd_status easgd_check_gradient(easgd *handle, size_t n, const double *x,
                                            easgd_gradient_fn *gradient, void *user, double *relative_error);

/* ---- A session: the loop is yours, and the same on every rank. ----
 *
 *     easgd_begin(handle, EASGD_FLOAT32, n, x, EASGD_OWN_OPTIMIZER);
 *     for (const easgd_step *step; (step = easgd_next(handle));) {
 *         double loss = ...;    change x in place, from step->rows
 *         easgd_exchange(handle, loss);
 *     }
 *     status = easgd_end(handle);
 *
 * Rank 0 serves the workers inside easgd_next, and gets no step unless it is alone. */

typedef enum easgd_optimizer {
    EASGD_BUILT_IN_OPTIMIZER = 0, /* the option optimizer; steps end with easgd_apply */
    EASGD_OWN_OPTIMIZER = 1       /* steps end with easgd_exchange */
} easgd_optimizer;

/* It belongs to the library and may grow at its end. Valid until the next easgd_next. */
typedef struct easgd_step {
    int worker, workers;
    int64_t step;        /* steps that this worker has taken before this one, over all resumes */
    const int64_t *rows; /* as in easgd_batch */
    size_t count;
    double fraction;      /* of the planned run that all workers together have done, 0 to 1 */
    double learning_rate; /* by the options lr, schedule and warmup; for your own optimizer, 1 without them */
} easgd_step;

/* Collective. x has n entries of EASGD_FLOAT32 or EASGD_FLOAT64, and is the start on rank 0. Until easgd_end
 * it is this worker's own vector: the library reads and changes it in place within its calls, and never moves
 * it. Values that no gradient changes, such as running means, reach the center if they are part of x. */
EASGD_API easgd_status easgd_begin(easgd *handle, easgd_type type, size_t n, void *x,
                                   easgd_optimizer optimizer);

/* The next step, or NULL when the run is over or has failed on any rank; easgd_end says which. */
EASGD_API const easgd_step *easgd_next(easgd *handle);

/* One of these ends each step, with the mean loss of its rows. The first takes the mean gradient, of x's
 * type. The second is for when you have changed x. After a failure, the next easgd_next gives NULL. */
EASGD_API easgd_status easgd_apply(easgd *handle, double loss, const void *gradient);
EASGD_API easgd_status easgd_exchange(easgd *handle, double loss);

/* Fails the session on every rank, with EASGD_ERR_CALLBACK and this message. Call easgd_end next. */
EASGD_API void easgd_fail(easgd *handle, const char *message);

/* Collective. Writes the run file; x is then the center on every rank. A rank that calls it before easgd_next
 * has given NULL stops the run for all, as easgd_request_stop does. After a failed easgd_begin it gives that
 * status. */
EASGD_API easgd_status easgd_end(easgd *handle);

/* ---- Built-in models and least squares ---- */

/* Start it zeroed. The library only reads it, during the call. */
typedef struct easgd_data {
    easgd_matrix x;
    const double *y;                 /* x.rows x targets, row-major: labels, targets or right-hand sides */
    size_t targets;                  /* 0 stands for 1 */
    const double *weights;           /* one for each row, or NULL */
    const char *const *class_names;  /* optional: y then holds places in this list, from 0 */
    size_t class_count;              /* entries of class_names */
    const char *const *target_names; /* optional: one for each target */
    size_t axes[3];                  /* optional: a row's shape, such as {28, 28, 0}; unused ones are 0 */
} easgd_data;

/* Collective; every rank gives the same data. `validation` may be NULL. The model is in the run file that
 * easgd_last_result names, for easgd_model_load. Without the option out, that file is a temporary one, which
 * lasts until the next job on the handle or its end. Set label-kind to say whether y holds classes or
 * targets. */
EASGD_API easgd_status easgd_train(easgd *handle, const easgd_data *data, const easgd_data *validation);

/* The same from files and folders, in any format that the program reads. */
EASGD_API easgd_status easgd_train_files(easgd *handle, size_t count, const char *const *paths);

/* Collective; every rank gives the same system, with A as x and b as y. `solution` gets, on every rank,
 * x.columns x targets numbers, row-major, and one more row with the option intercept; `size` is its length.
 * It is also written after EASGD_ERR_DIVERGED, which means that the tolerance was not reached. */
EASGD_API easgd_status easgd_solve(easgd *handle, const easgd_data *system, size_t size, double *solution);

#ifdef __cplusplus
}
#endif

#endif
