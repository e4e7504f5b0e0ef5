/* What the library works out about a function of which it was told nothing: its step size, and when it has
 * been minimised. docs/library.md gives the rules. */
#pragma once

#include "api/callback_mean.h"
#include "engine/session.h"

/* Starts zeroed. */
typedef struct callback_review {
    callback_mean mean;
    full_objective full;
    double *point;
    int64_t calls;             /* of each worker, in a sample */
    double *losses, *previous; /* of this worker's calls: at this review, and at the one before */
    double start_loss;
    int reviews;
    bool settled; /* a run at a lower rate has followed one that gained nothing */
} callback_review;

/* Collective, and agrees on err. Chooses lr and epsilon if they have no value. With the option refine, also
 * gives the problem its full objective and the setup its review, which point into `out`. x is rank 0's start.
 */
easgd_status callback_defaults_choose(const comm *world, callback *function, const void *x, settings *s,
                                      callback_review *out, objective *problem, session_setup *setup,
                                      error *err);

void callback_review_free(callback_review *review);
