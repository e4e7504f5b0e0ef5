/* Brief fits of a factorisation machine, scored on training rows that they hold out. */
#pragma once

#include "data/row_buffer.h"
#include "train/problem.h"

enum { MOST_TRIAL_FOLDS = 10 };

/* Small data is fitted by rank 0 alone, on a shuffled copy of the rows that it reads in order. That takes
 * half the time of a session, and gives the same choices on any number of workers. Other data gets sessions
 * on all ranks. */
typedef struct trial_folds {
    const comm *world;
    bool alone;
    int count;
    double training_rows; /* of each */
    row_buffer shuffled;
    dataset *rest[MOST_TRIAL_FOLDS], *held[MOST_TRIAL_FOLDS];
} trial_folds;

/* Collective, and agrees on err. Close them after a failure too. */
easgd_status trial_folds_open(const comm *world, const problem *prepared, uint64_t seed, trial_folds *out,
                              error *err);

/* Collective, and agrees on err. The mean held-out loss, in the user's units, after the settings' steps from
 * a fresh start; infinite if they diverge at any learning rate. */
double trial_folds_loss(const trial_folds *folds, const problem *prepared, const settings *s, error *err);

void trial_folds_close(trial_folds *folds);
