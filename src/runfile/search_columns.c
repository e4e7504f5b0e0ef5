/* The names and units of a search file's columns. */
#include "runfile/search_columns.h"

#include <math.h>

static const series_column trial_columns[TRIAL_WIDTH] = {
    [TRIAL_NUMBER] = {"trial", "number", true},
    [TRIAL_LR] = {"lr", "rate", false},
    [TRIAL_SHORT] = {"short", "0 or 1", true},
    [TRIAL_DIVERGED] = {"diverged", "0 or 1", true},
    [TRIAL_EPOCHS] = {"epochs", "epochs", false},
    [TRIAL_STEPS] = {"steps", "steps", true},
    [TRIAL_SECONDS] = {"seconds", "s", false},
    [TRIAL_LOSS] = {"loss", "mean loss", false},
    [TRIAL_TRAIN_LOSS] = {"train_loss", "mean loss", false},
    [TRIAL_VALIDATION_LOSS] = {"validation_loss", "mean loss", false},
    [TRIAL_VALIDATION_ACCURACY] = {"validation_accuracy", "share of rows", false},
    [TRIAL_CONVERGED_EPOCH] = {"converged_epoch", "epochs", false},
    [TRIAL_LOSS_RANK] = {"loss_rank", "place", true},
    [TRIAL_SPEED_RANK] = {"speed_rank", "place", true},
    [TRIAL_COMBINATION] = {"combination", "number", true},
    [TRIAL_SHARE] = {"share", "of the full length", false},
    [TRIAL_INVALID] = {"invalid", "0 or 1", true},
};

static const series_column curve_columns[CURVE_WIDTH] = {
    [CURVE_TRIAL] = {"trial", "number", true},
    [CURVE_LR] = {"lr", "rate", false},
    [CURVE_SECONDS] = {"seconds", "s", false},
    [CURVE_STEPS] = {"steps", "steps", true},
    [CURVE_SAMPLES] = {"samples", "rows", true},
    [CURVE_EPOCH] = {"epoch", "epochs", false},
    [CURVE_TRAIN_LOSS] = {"train_loss", "mean loss", false},
    [CURVE_VALIDATION_LOSS] = {"validation_loss", "mean loss", false},
    [CURVE_VALIDATION_ACCURACY] = {"validation_accuracy", "share of rows", false},
};

series trial_series(void) { return (series){.columns = trial_columns, .width = TRIAL_WIDTH}; }

series curve_series(void) { return (series){.columns = curve_columns, .width = CURVE_WIDTH}; }

double curve_loss(const double *row)
{
    return isnan(row[CURVE_VALIDATION_LOSS]) ? row[CURVE_TRAIN_LOSS] : row[CURVE_VALIDATION_LOSS];
}
