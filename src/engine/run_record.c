/* Passing reports and evaluations to the history and the stopping rules, and keeping the centers that they
 * pick. */
#include "engine/run_record.h"

#include "base/memory.h"
#include "kernel/exchange.h"
#include <math.h>
#include <string.h>

/* A run can go back to a center that has given up no more than this share of the greatest gain so far. */
static const double LOST_GAIN = 0.1;

easgd_status run_record_create(const session_config *config, const objective *problem, bool rolls_back,
                               const void *center, run_record *out, error *err)
{
    *out = (run_record){
        .config = config,
        .problem = problem,
        .stopping = stopping_start(),
        .model = allocate(1, config->bytes, err),
        .fallback = {rolls_back ? allocate_unzeroed(1, config->bytes, err) : NULL, .lowest_loss = INFINITY},
        .bounded = problem->caller.bounds ? allocate(1, config->bytes, err) : NULL,
        .traced = config->trace_parameters ? allocate(problem->size, sizeof(double), err) : NULL};
    if (history_create(config->workers, config->rows, stored_size(problem), &out->traces, err) == EASGD_OK)
        memcpy(out->model, center, config->bytes);
    return err->status;
}

void run_record_free(run_record *record)
{
    history_free(&record->traces);
    free(record->model);
    free(record->fallback.center);
    free(record->bounded);
    free(record->traced);
}

static void trace_center(run_record *record, const progress *at, scores found, const void *center, error *err)
{
    const objective *problem = record->problem;
    if (record->traced && problem->to_user_units)
        problem->to_user_units(problem->self, center, record->traced);
    else if (record->traced)
        elements_convert(problem->size, problem->type, center, ELEMENT_F64, record->traced);
    history_add_center(&record->traces, at, found, record->traced, err);
}

void run_record_add_report(run_record *record, const worker_report *report, error *err)
{
    if (report->loss_count == 0)
        return;
    if (record->traces.center.count ==
        0) { /* nothing evaluates the center, but a first step was taken at its start */
        record->stopping.model.train_loss = report->first_loss;
        record->stopping.reference_loss = fmax(fabs(report->first_loss), record->problem->baseline_loss);
        trace_center(record, &(progress){0}, record->stopping.model, record->model, err);
    }
    history_add_report(&record->traces, report, err);
    stopping_add_losses(&record->stopping, report->row[WORKER_LOSS], report->loss_count);
}

static double mean(double sum, double count) { return count > 0 ? sum / count : NAN; }

scores run_record_scores(const run_record *record, const evaluation *sums)
{
    double recent = history_recent_loss(&record->traces);
    return (scores){sums->train_count > 0 ? sums->train_loss / sums->train_count
                    : isnan(recent)       ? record->stopping.model.train_loss
                                          : recent,
                    mean(sums->validation_loss, sums->validation_count),
                    mean(sums->validation_correct, sums->classified_count)};
}

void run_record_set_fallback(run_record *record, const progress *at, const void *center)
{
    record->fallback.at = *at;
    if (record->fallback.center)
        memcpy(record->fallback.center, center, record->config->bytes);
}

static void follow_gain(run_record *record, const evaluated_center *latest)
{
    double first = history_scores(&record->traces, 0).train_loss, loss = latest->scores.train_loss;
    double lowest = record->fallback.lowest_loss = fmin(fmin(record->fallback.lowest_loss, loss), first);
    if (loss <= lowest + LOST_GAIN * (first - lowest) && latest->at.samples < record->config->total)
        run_record_set_fallback(record, &latest->at, latest->parameters);
}

const stop_reason *run_record_add_evaluation(run_record *record, const progress *at, const void *center,
                                             const evaluation *sums, bool final, error *err)
{
    const session_config *config = record->config;
    const caller_hooks *caller = &record->problem->caller;
    if (record->bounded) { /* the workers' mean progress can take the center outside */
        center = memcpy(record->bounded, center, config->bytes);
        bounds_project(caller->bounds, config->type, record->bounded);
    }
    evaluated_center latest = {.at = *at,
                               .scores = run_record_scores(record, sums),
                               .stopping_loss = mean(sums->stopping_loss, sums->stopping_count),
                               .fraction = (double)at->samples / (double)config->total,
                               .parameters = center,
                               .finite = all_finite(config->type, config->size, center),
                               .final = final};
    if (isnan(latest.scores.train_loss) && sums->train_count == 0) /* no worker has reported yet */
        return NULL;
    if (caller->validate && latest.finite)
        caller->validate(caller->self, center, &latest.scores, err);
    if (isfinite(latest.scores.train_loss))
        trace_center(record, at, latest.scores, center, err);
    latest.previous_loss = history_scores(&record->traces, record->traces.center.count - 2).train_loss;
    stop_decision decision = stopping_check(&config->stopping, &record->stopping, &latest, err);
    if (!failed(err))
        follow_gain(record, &latest);
    if (decision.is_model)
        memcpy(record->model, center, config->bytes);
    return decision.reason;
}

void run_record_roll_back(run_record *record, progress *at, void *center)
{
    const struct rollback_point *good = &record->fallback;
    *at = (progress){.samples = good->at.samples, .steps = good->at.steps, .seconds = at->seconds};
    memcpy(center, good->center, record->config->bytes);
    history_rewind(&record->traces, &good->at);
    stopping_rewind(&record->stopping, at);
    if (keeps_best(&record->config->stopping))
        return;
    memcpy(record->model, center, record->config->bytes);
    record->stopping.model = history_scores(&record->traces, record->traces.center.count - 1);
}
