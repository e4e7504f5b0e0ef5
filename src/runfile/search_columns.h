/* The columns of a search file, for the search that writes them and the reports that read them. */
#pragma once

#include "base/series.h"

/* Of a search of options, which an older version would take for one of learning rates. */
enum { VARIED_SEARCH_FORMAT_VERSION = 3 };

/* /trials: a row per trial, in the order in which the search planned them. */
enum {
    TRIAL_NUMBER, /* from 1 */
    TRIAL_LR,
    TRIAL_SHORT, /* 1 for a screening trial, which is a complete run of a part of the length */
    TRIAL_DIVERGED,
    TRIAL_EPOCHS,
    TRIAL_STEPS,
    TRIAL_SECONDS,
    TRIAL_LOSS, /* what trials are ranked on: the validation loss, or without one the training loss */
    TRIAL_TRAIN_LOSS,
    TRIAL_VALIDATION_LOSS,
    TRIAL_VALIDATION_ACCURACY,
    TRIAL_CONVERGED_EPOCH,
    TRIAL_LOSS_RANK, /* from 1, among full-length trials; 0 for the others */
    TRIAL_SPEED_RANK,
    TRIAL_COMBINATION, /* from 1; this and the rest are NaN in a search of learning rates */
    TRIAL_SHARE,       /* of the full length */
    TRIAL_INVALID,     /* 1 if train refuses the combination */
    TRIAL_WIDTH
};

/* /curves: a row per evaluation of a trial, trial after trial. */
enum {
    CURVE_TRIAL,
    CURVE_LR,
    CURVE_SECONDS,
    CURVE_STEPS,
    CURVE_SAMPLES,
    CURVE_EPOCH,
    CURVE_TRAIN_LOSS,
    CURVE_VALIDATION_LOSS,
    CURVE_VALIDATION_ACCURACY,
    CURVE_WIDTH
};

/* Empty series with those columns. */
series trial_series(void);
series curve_series(void);

/* The loss that trials are ranked on, at a row of /curves. */
double curve_loss(const double *row);
