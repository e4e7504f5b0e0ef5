/* libeasgd: minimise a function of your own with Elastic Averaging SGD over MPI.
 *
 * With more than one rank, rank 0 holds the center and the others call your gradient. With one rank,
 * that rank does both. The library never prints and never exits. */
#ifndef EASGD_H
#define EASGD_H

#include "easgd_status.h"
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EASGD_API __attribute__((visibility("default")))

typedef struct easgd easgd;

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

/* Optional, before MPI_Init: lets Debian's Open MPI make windows across hosts. */
EASGD_API void easgd_prepare_mpi(void);

/* Collective. On failure *out may still be set, so that easgd_message can say why; destroy it. */
EASGD_API easgd_status easgd_create(MPI_Comm comm, easgd **out);

/* Keys are the command line's flags without the dashes: "lr", "steps", "out". Rank 0's values count. */
EASGD_API easgd_status easgd_set(easgd *handle, const char *key, const char *value);

EASGD_API void easgd_set_monitor(easgd *handle, easgd_monitor_fn *monitor, void *user);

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

/* Asks the running minimisation to save a checkpoint and return EASGD_STOPPED. Call it on any rank; it is
 * safe in a signal handler. */
EASGD_API void easgd_request_stop(void);

/* Why the last call failed, or "". Valid until the next call on the handle. */
EASGD_API const char *easgd_message(const easgd *handle);

EASGD_API const char *easgd_version(void);

/* Collective. NULL is allowed. */
EASGD_API void easgd_destroy(easgd *handle);

#ifdef __cplusplus
}
#endif

#endif
