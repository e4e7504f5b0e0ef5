/* Runs a trial on the engine, and keeps its figures and its curve. */
#include "search/trial.h"

#include "base/memory.h"
#include "base/stop.h"
#include "runfile/trace_columns.h"
#include "search/trial_file.h"
#include "train/fit.h"
#include "train/prepare.h"
#include "train/resolve.h"
#include <math.h>
#include <string.h>

/* Nanoseconds, by row_cost_estimate. A shorter trial is cheaper to repeat than to save. */
static const double SHORTEST_SAVED_TRIAL = 1e9;

typedef struct trial {
    const trial_context *context;
    const comm *group;
    trial_spec spec;
    session_setup setup;
    session_result run;
    error cause;
} trial;

static bool is_worth_saving(const problem *prepared, const settings *s)
{
    int64_t rows = problem_rows(prepared);
    double samples = planned_steps(hyperparameters_of(s), rows, 1) * (double)MIN(s->batch, rows);
    return samples * row_cost_estimate(&prepared->config, prepared->facts) >= SHORTEST_SAVED_TRIAL ||
           !dataset_resident(prepared->data);
}

/* Collective. */
static void fit(trial *self, problem *prepared, settings s)
{
    const search_config *config = self->context->config;
    trial_file own = {0};
    if (is_worth_saving(prepared, &s))
        trial_file_open(self->group, (trial_name){config->out, self->context->checksum, self->spec.number},
                        config->resume, &own);
    self->setup.file = own.file;
    s.lr = own.lr > 0 ? own.lr : s.lr;
    problem_fit(prepared, self->group, &s, &self->setup, &self->run, &self->cause);
    trial_file_close(self->group, &own, self->cause.status == EASGD_STOPPED);
}

static void try_learning_rate(trial *self)
{
    problem *prepared = self->context->prepared;
    settings s = *self->context->config->options;
    double steps = planned_steps(hyperparameters_of(&s), problem_rows(prepared), 1);
    s.lr = self->spec.lr;
    s.eval_every = (int64_t)fmin(ceil(steps / CURVE_INTERVALS), 1e15);
    s.has.lr = s.has.eval_every = s.deterministic = true;
    s.has.max_time = s.resume = false;
    shorten_run(&s, self->spec.divisor);
    fit(self, prepared, s);
}

/* Collective. A probe that a stop cut short has chosen badly, and a short run might end before it noticed. */
static void check_stop(const comm *group, error *err)
{
    if (stop_requested())
        *err = (error){.status = EASGD_STOPPED};
    int64_t stopped = err->status == EASGD_STOPPED;
    comm_reduce(group, REDUCE_MAX, ELEMENT_I64, &stopped, 1);
    err->status = stopped ? EASGD_STOPPED : err->status;
}

/* Collective. Prepares and fits as train does. */
static void try_settings(trial *self, settings *s)
{
    const data_view *view = view_of(&self->context->views, self->spec.combination);
    problem *prepared = NULL;
    /* Factors find their length by fits that cost more than the run, and that no short form would spare. */
    if (asks_for_factors(s) && length_is_automatic(s))
        self->spec.divisor = 1;
    problem_request request = {.workers = workers_among(self->group->size),
                               .lender = view->rows,
                               .divisor = self->spec.divisor,
                               .watcher = self->setup.logs};
    if (!view->rows)
        self->cause = view->failure;
    if (comm_agree(self->group, &self->cause) == EASGD_OK)
        problem_prepare_as(self->group, s, &request, &prepared, &self->cause);
    check_stop(self->group, &self->cause);
    if (prepared && !failed(&self->cause)) {
        self->spec.divisor = refines(s) ? 1 : self->spec.divisor;
        self->spec.lr = s->lr;
        self->setup.lr_is_chosen = !s->given.lr;
        self->setup.beats_constant = self->spec.divisor == 1;
        fit(self, prepared, *s);
    }
    problem_free(prepared);
}

/* Collective. The method sgd is the run of one worker, with which the others can so be compared. */
static void try_combination(trial *self)
{
    settings s;
    comm alone = comm_solo();
    const comm *group = self->group;
    search_config_combine(self->context->config, self->spec.combination, &s, &self->cause);
    bool lone = s.has.method && strcmp(s.method, "sgd") == 0;
    self->group = lone ? &alone : group;
    if (!lone || group->rank == 0)
        try_settings(self, &s);
    self->group = group;
    settings_free(&s);
}

static void keep_curve(const series *center, trial_result *out)
{
    out->curve_rows = MIN(center->count, MOST_CURVE_ROWS);
    for (size_t i = 0; i < out->curve_rows; i++) {
        const double *from = series_row(center, i == 0 ? 0 : i * (center->count - 1) / (out->curve_rows - 1));
        double *to = out->curve[i];
        to[CURVE_TRIAL] = out->row[TRIAL_NUMBER];
        to[CURVE_LR] = out->row[TRIAL_LR];
        to[CURVE_SECONDS] = from[CENTER_SECONDS];
        to[CURVE_STEPS] = from[CENTER_STEPS];
        to[CURVE_SAMPLES] = from[CENTER_SAMPLES];
        to[CURVE_EPOCH] = from[CENTER_EPOCH];
        to[CURVE_TRAIN_LOSS] = from[CENTER_TRAIN_LOSS];
        to[CURVE_VALIDATION_LOSS] = from[CENTER_VALIDATION_LOSS];
        to[CURVE_VALIDATION_ACCURACY] = from[CENTER_VALIDATION_ACCURACY];
    }
    /* A run may keep an earlier center. Its curve too ends with the scores of its model, on all rows. */
    if (out->curve_rows > 1 && isfinite(out->row[TRIAL_LOSS])) {
        double *last = out->curve[out->curve_rows - 1];
        last[CURVE_TRAIN_LOSS] = out->row[TRIAL_TRAIN_LOSS];
        last[CURVE_VALIDATION_LOSS] = out->row[TRIAL_VALIDATION_LOSS];
        last[CURVE_VALIDATION_ACCURACY] = out->row[TRIAL_VALIDATION_ACCURACY];
    }
}

static void keep_figures(const trial *self, bool invalid, double *row)
{
    const struct run_figures *figures = &self->run.figures;
    bool varies = self->spec.combination > 0, lost = failed(&self->cause);
    row[TRIAL_NUMBER] = (double)self->spec.number;
    row[TRIAL_LR] = invalid ? NAN : self->spec.lr;
    row[TRIAL_SHORT] = self->spec.divisor > 1;
    row[TRIAL_COMBINATION] = varies ? (double)self->spec.combination : NAN;
    row[TRIAL_SHARE] = varies ? 1.0 / self->spec.divisor : NAN;
    row[TRIAL_INVALID] = varies ? (double)invalid : NAN;
    row[TRIAL_EPOCHS] = figures->epochs;
    row[TRIAL_STEPS] = (double)figures->at.steps;
    row[TRIAL_SECONDS] = figures->at.seconds;
    /* A run that diverges reports its last good center, which is not where its settings lead. */
    scores final = lost ? (scores){NAN, NAN, NAN} : figures->scores;
    row[TRIAL_TRAIN_LOSS] = final.train_loss;
    row[TRIAL_VALIDATION_LOSS] = final.validation_loss;
    row[TRIAL_VALIDATION_ACCURACY] = final.validation_accuracy;
    row[TRIAL_LOSS] = isnan(final.validation_loss) && !lost ? figures->objective : final.validation_loss;
    row[TRIAL_DIVERGED] = !invalid && !isfinite(row[TRIAL_LOSS]);
}

easgd_status trial_run(const trial_context *context, const comm *group, trial_spec spec, const logger *logs,
                       trial_result *out, error *err)
{
    trial self = {.context = context, .group = group, .spec = spec, .setup.logs = logs};
    bool varies = spec.combination > 0;
    (varies ? try_combination : try_learning_rate)(&self);
    easgd_status status = self.cause.status;
    bool invalid = varies && !self.run.reason && (status == EASGD_ERR_INPUT || status == EASGD_ERR_MEMORY);
    if (status == EASGD_OK || invalid || (status == EASGD_ERR_DIVERGED && (varies || self.run.reason))) {
        *out = (trial_result){0};
        keep_figures(&self, invalid, out->row);
        keep_curve(&self.run.center, out);
        snprintf(out->failure, sizeof out->failure, "%.*s", invalid ? TRIAL_MESSAGE_SIZE - 1 : 0,
                 self.cause.message);
        status = EASGD_OK;
    } else if (status != EASGD_STOPPED && varies) {
        fail(err, status, "trial %zu: %s", spec.number, self.cause.message);
    } else if (status != EASGD_STOPPED) {
        fail(err, status, "trial at learning rate %g: %s", spec.lr, self.cause.message);
    }
    session_result_free(&self.run);
    return status;
}
