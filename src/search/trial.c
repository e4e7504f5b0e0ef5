/* Runs a trial on the engine, and keeps its figures and its curve. */
#include "search/trial.h"

#include "base/memory.h"
#include "runfile/trace_columns.h"
#include "train/fit.h"
#include "train/resolve.h"
#include <math.h>

static settings trial_settings(const problem *data_problem, const settings *prepared, trial_spec spec)
{
    settings s = *prepared;
    double steps = planned_steps(hyperparameters_of(&s), problem_rows(data_problem), 1);
    s.lr = spec.lr;
    s.eval_every = (int64_t)fmin(ceil(steps / CURVE_INTERVALS), 1e15);
    s.has.lr = s.has.eval_every = s.deterministic = true;
    s.has.max_time = s.resume = false;
    if (spec.is_short)
        shorten_run(&s, SHORT_DIVISOR);
    return s;
}

static void keep_curve(const series *center, trial_result *out)
{
    out->curve_rows = MIN(center->count, MOST_CURVE_ROWS);
    for (size_t i = 0; i < out->curve_rows; i++) {
        const double *from = series_row(center, i == 0 ? 0 : i * (center->count - 1) / (out->curve_rows - 1));
        double *to = out->curve[i];
        to[CURVE_LR] = out->row[TRIAL_LR];
        to[CURVE_SECONDS] = from[CENTER_SECONDS];
        to[CURVE_STEPS] = from[CENTER_STEPS];
        to[CURVE_SAMPLES] = from[CENTER_SAMPLES];
        to[CURVE_EPOCH] = from[CENTER_EPOCH];
        to[CURVE_TRAIN_LOSS] = from[CENTER_TRAIN_LOSS];
        to[CURVE_VALIDATION_LOSS] = from[CENTER_VALIDATION_LOSS];
        to[CURVE_VALIDATION_ACCURACY] = from[CENTER_VALIDATION_ACCURACY];
    }
}

static void keep_figures(const struct run_figures *figures, bool diverged, double *row)
{
    row[TRIAL_EPOCHS] = figures->epochs;
    row[TRIAL_STEPS] = (double)figures->at.steps;
    row[TRIAL_SECONDS] = figures->at.seconds;
    /* A run that diverges reports its last good center, which is not where this learning rate leads. */
    scores final = diverged ? (scores){NAN, NAN, NAN} : figures->scores;
    row[TRIAL_TRAIN_LOSS] = final.train_loss;
    row[TRIAL_VALIDATION_LOSS] = final.validation_loss;
    row[TRIAL_VALIDATION_ACCURACY] = final.validation_accuracy;
    row[TRIAL_LOSS] = isnan(final.validation_loss) ? figures->objective : final.validation_loss;
    row[TRIAL_DIVERGED] = !isfinite(row[TRIAL_LOSS]);
}

easgd_status trial_run(problem *data_problem, const settings *prepared, trial_spec spec, const logger *logs,
                       trial_result *out, error *err)
{
    settings s = trial_settings(data_problem, prepared, spec);
    comm alone = comm_solo();
    session_result run = {0};
    error cause = {0};
    easgd_status status = problem_fit(data_problem, &alone, &s, &(session_setup){.logs = logs}, &run, &cause);
    if (status == EASGD_OK || (status == EASGD_ERR_DIVERGED && run.reason)) {
        *out = (trial_result){.row = {[TRIAL_LR] = spec.lr, [TRIAL_SHORT] = spec.is_short}};
        keep_figures(&run.figures, status == EASGD_ERR_DIVERGED, out->row);
        keep_curve(&run.center, out);
        status = EASGD_OK;
    } else if (status != EASGD_STOPPED) {
        fail(err, status, "trial at learning rate %g: %s", spec.lr, cause.message);
    }
    session_result_free(&run);
    return status;
}
