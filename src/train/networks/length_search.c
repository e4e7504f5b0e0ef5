/* Runs the folds with the run's own workers and method, since those set how much an epoch teaches. */
#include "train/networks/length_search.h"

#include "base/memory.h"
#include "optim/schedule.h"
#include "runfile/trace_columns.h"
#include "train/fit.h"
#include "train/learning_rate_probe.h"
#include "train/networks/early_stopping.h"
#include "train/resolve.h"
#include <math.h>
#include <string.h>

enum { INTERVALS = 100, MOST_POINTS = 2 * INTERVALS + 2 };

/* The shortest run is taken whose summed loss is within this many rows' worth of the best. */
static const double TIE = 0.5;

typedef struct mean_curve {
    size_t points, folds;
    double rows; /* scored, over all folds */
    double epochs[MOST_POINTS], loss_sums[MOST_POINTS];
} mean_curve;

static void add_curve(mean_curve *mean, const series *trace, double rows)
{
    /* Only rank 0 has a trace. A fold whose rows have no weight has no loss. */
    if (trace->count == 0 || isnan(series_row(trace, 0)[CENTER_VALIDATION_LOSS]))
        return;
    mean->points = MIN(trace->count, mean->folds > 0 ? mean->points : MOST_POINTS);
    mean->folds++;
    mean->rows += rows;
    for (size_t i = 0; i < mean->points; i++) {
        mean->epochs[i] = series_row(trace, i)[CENTER_EPOCH];
        mean->loss_sums[i] += series_row(trace, i)[CENTER_VALIDATION_LOSS] * rows;
    }
}

/* Collective. A fold that diverges adds nothing; nor does one that a signal stops, which the run will then
 * meet. */
static void run_fold(const comm *world, const problem *prepared, const settings *s, int fold,
                     mean_curve *mean, error *err)
{
    problem part = *prepared;
    session_result result = {0};
    error trouble = {0};
    dataset_fold(world, prepared->data, STOPPING_FOLDS, fold, (uint64_t)s->seed, &part.data, &part.validation,
                 err);
    if (comm_agree(world, err) == EASGD_OK) {
        settings trial = probe_settings(s);
        trial.eval_every =
            (int64_t)ceil(planned_steps(hyperparameters_of(s), dataset_rows(part.data), 1) / INTERVALS);
        trial.has.eval_every = trial.given.eval_every = true;
        problem_fit(&part, world, &trial, &(session_setup){.lr_is_chosen = !s->given.lr}, &result, &trouble);
        if (!failed(&trouble))
            add_curve(mean, &result.center, (double)dataset_rows(part.validation));
        else if (trouble.status != EASGD_ERR_DIVERGED && trouble.status != EASGD_STOPPED)
            fail(err, trouble.status, "%s", trouble.message);
    }
    session_result_free(&result);
    dataset_close_fold(part.data);
    dataset_close_fold(part.validation);
}

/* The sum of the learning rates up to that share of the run, as a share of their sum over all of it. */
static double share_of_learning_rates(settings s, double steps, double share)
{
    enum { PARTS = 10000 };
    schedule rates = schedule_from(&s, steps);
    double before = 0, all = 0;
    for (int i = 0; i < PARTS; i++) {
        double learning_rate = schedule_learning_rate(&rates, (double)i / PARTS, (double)(i + 1) / PARTS);
        before += i < share * PARTS ? learning_rate : 0;
        all += learning_rate;
    }
    return before / all;
}

double length_search(const comm *world, problem *prepared, const settings *s, int folds, error *err)
{
    mean_curve mean = {0};
    for (int fold = 0; fold < folds && !failed(err); fold++)
        run_fold(world, prepared, s, fold, &mean, err);
    if (prepared->scaling.precondition !=
        PRECONDITION_NONE) /* a run of no length is then the best constant */
        mean.loss_sums[0] = fmin(mean.loss_sums[0], prepared->baseline * mean.rows);
    size_t best = 0, chosen = 0;
    for (size_t i = 0; i < mean.points; i++)
        best = mean.loss_sums[i] < mean.loss_sums[best] ? i : best;
    while (chosen < best && mean.loss_sums[chosen] > mean.loss_sums[best] * (1 + TIE / mean.rows))
        chosen++;
    double rows = (double)dataset_rows(prepared->data), epochs = s->epochs;
    if (mean.points > 0)
        epochs *= share_of_learning_rates(
            *s, planned_steps(hyperparameters_of(s), (int64_t)rows, workers_among(world->size)),
            mean.epochs[chosen] / s->epochs);
    epochs = fmax(epochs >= 10 ? round(epochs) : ceil(10 * epochs) / 10, 0.01);
    comm_broadcast(world, 0, &epochs, sizeof epochs);
    return epochs;
}
