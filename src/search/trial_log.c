/* Keeps, ranks, saves and loads the trials of a search. */
#include "search/trial_log.h"

#include "base/memory.h"
#include "report/wording.h"
#include <float.h>
#include <math.h>
#include <string.h>

/* A trial has converged once this share of the way from the starting loss to the lowest one is left. */
static const double converged_share = 0.01;

trial_log trial_log_start(void)
{
    return (trial_log){.trials = trial_series(), .curves = curve_series(), .failures = json_object()};
}

void trial_log_free(trial_log *log)
{
    series_free(&log->trials);
    series_free(&log->curves);
    json_decref(log->failures);
    log->failures = NULL;
}

easgd_status trial_log_read(trial_log *log, archive *file, error *err)
{
    json_t *summary = archive_get_attributes(file, "/summary", err);
    log->seconds = fmax(member_number(summary, "search_seconds"), 0);
    json_object_update(log->failures, json_object_get(summary, "failures"));
    json_decref(summary);
    archive_get_series(file, "/trials", &log->trials, err);
    return archive_get_series(file, "/curves", &log->curves, err);
}

void trial_log_put(const trial_log *log, archive *file, error *err)
{
    archive_put_series(file, "/trials", &log->trials, err);
    archive_put_series(file, "/curves", &log->curves, err);
}

/* Inserts a row after all those whose first column, the trial's number, is not larger. */
static easgd_status insert(series *table, const double *row, error *err)
{
    size_t place = table->count, bytes = table->width * sizeof *row;
    while (place > 0 && series_row(table, place - 1)[0] > row[0])
        place--;
    if (series_append(table, row, err) != EASGD_OK)
        return err->status;
    memmove(series_row(table, place + 1), series_row(table, place), (table->count - 1 - place) * bytes);
    memcpy(series_row(table, place), row, bytes);
    return EASGD_OK;
}

easgd_status trial_log_add(trial_log *log, const trial_result *result, error *err)
{
    char number[NUMBER_TEXT_SIZE];
    for (size_t i = 0; i < result->curve_rows && !failed(err); i++)
        insert(&log->curves, result->curve[i], err);
    if (*result->failure)
        json_object_set_new(log->failures, number_text(result->row[TRIAL_NUMBER], number),
                            printable("%s", result->failure));
    return failed(err) ? err->status : insert(&log->trials, result->row, err);
}

bool trial_log_has_run(const trial_log *log) { return log->trials.count > json_object_size(log->failures); }

double trial_log_work(const trial_log *log)
{
    double work = 0;
    for (size_t i = 0; i < log->trials.count; i++) {
        const double *trial = series_row(&log->trials, i);
        if (isnan(trial[TRIAL_SHARE]))
            work += trial[TRIAL_SHORT] > 0 ? 1.0 / SHORT_DIVISOR : 1;
        else if (trial[TRIAL_INVALID] == 0)
            work += trial[TRIAL_SHARE];
    }
    return work;
}

bool trial_log_has(const trial_log *log, size_t number)
{
    for (size_t i = 0; i < log->trials.count; i++)
        if (series_row(&log->trials, i)[TRIAL_NUMBER] == (double)number)
            return true;
    return false;
}

static bool is_ranked(const double *trial) { return trial[TRIAL_SHORT] == 0 && isfinite(trial[TRIAL_LOSS]); }

/* The last point of a curve is measured on all rows and the others on a sample, so each sort of point is
 * compared with the lowest of its own sort. */
static bool is_final(const series *curves, size_t i)
{
    return i + 1 == curves->count ||
           series_row(curves, i + 1)[CURVE_TRIAL] != series_row(curves, i)[CURVE_TRIAL];
}

/* A regression's loss may fall by decades, so on a linear scale a trial would pass for converged at many
 * times the lowest. A loss that goes below zero, as Poisson's can, has no logarithm. */
static double converged_loss(double start, double lowest, bool log_scale)
{
    if (!log_scale || lowest < 0 || start <= lowest)
        return lowest + converged_share * fmax(start - lowest, 0);
    lowest = fmax(lowest, start * DBL_EPSILON * DBL_EPSILON);
    return lowest * pow(start / lowest, converged_share);
}

static double converged_epoch(const trial_log *log, double number, const double lowest[2])
{
    const series *curves = &log->curves;
    double start = NAN;
    for (size_t i = 0; i < curves->count; i++) {
        const double *row = series_row(curves, i);
        if (row[CURVE_TRIAL] != number)
            continue;
        double goal = lowest[is_final(curves, i)];
        if (isnan(start))
            start = curve_loss(row);
        else if (curve_loss(row) <= converged_loss(start, goal, log->log_scale))
            return row[CURVE_EPOCH];
    }
    return NAN;
}

/* Whether trial a comes before b: by the first column, then the second, then the number. NaN comes last. */
static bool precedes(const double *a, const double *b, size_t first, size_t second)
{
    const size_t columns[] = {first, second, TRIAL_NUMBER};
    for (size_t k = 0; k < COUNT_OF(columns); k++) {
        double x = fmin(a[columns[k]], INFINITY), y = fmin(b[columns[k]], INFINITY);
        if (x != y)
            return x < y;
    }
    return false;
}

static void rank_trials(trial_log *log)
{
    double lowest[2] = {INFINITY, INFINITY};
    for (size_t i = 0; i < log->curves.count; i++) {
        double *of_sort = &lowest[is_final(&log->curves, i)];
        *of_sort = fmin(*of_sort, curve_loss(series_row(&log->curves, i)));
    }
    for (size_t i = 0; i < log->trials.count; i++) {
        double *trial = series_row(&log->trials, i);
        trial[TRIAL_CONVERGED_EPOCH] =
            is_ranked(trial) ? converged_epoch(log, trial[TRIAL_NUMBER], lowest) : NAN;
    }
    for (size_t i = 0; i < log->trials.count; i++) {
        double *trial = series_row(&log->trials, i);
        bool converged = !isnan(trial[TRIAL_CONVERGED_EPOCH]);
        trial[TRIAL_LOSS_RANK] = is_ranked(trial);
        trial[TRIAL_SPEED_RANK] = converged;
        for (size_t k = 0; is_ranked(trial) && k < log->trials.count; k++) {
            const double *other = series_row(&log->trials, k);
            trial[TRIAL_LOSS_RANK] +=
                is_ranked(other) && precedes(other, trial, TRIAL_LOSS, TRIAL_CONVERGED_EPOCH);
            trial[TRIAL_SPEED_RANK] += converged && precedes(other, trial, TRIAL_CONVERGED_EPOCH, TRIAL_LOSS);
        }
    }
}

/* The trial that has rank 1 in a column of ranks, or NULL. */
static const double *first_by(const series *trials, size_t rank_column)
{
    for (size_t i = 0; i < trials->count; i++)
        if (series_row(trials, i)[rank_column] == 1)
            return series_row(trials, i);
    return NULL;
}

static double of_first(const series *trials, size_t rank_column, size_t column)
{
    const double *first = first_by(trials, rank_column);
    return first ? first[column] : NAN;
}

const double *trial_log_best(trial_log *log)
{
    rank_trials(log);
    return first_by(&log->trials, TRIAL_LOSS_RANK);
}

json_t *trial_log_summary(trial_log *log, const char *status)
{
    const series *trials = &log->trials;
    double steps = 0;
    rank_trials(log);
    for (size_t i = 0; i < trials->count; i++)
        steps += series_row(trials, i)[TRIAL_STEPS];
    return json_pack("{s:s, s:o?, s:o?, s:o?, s:o?, s:o?, s:I, s:I, s:f}", "status", status, "best_lr",
                     json_real(of_first(trials, TRIAL_LOSS_RANK, TRIAL_LR)), "best_loss",
                     json_real(of_first(trials, TRIAL_LOSS_RANK, TRIAL_LOSS)), "best_accuracy",
                     json_real(of_first(trials, TRIAL_LOSS_RANK, TRIAL_VALIDATION_ACCURACY)), "fastest_lr",
                     json_real(of_first(trials, TRIAL_SPEED_RANK, TRIAL_LR)), "fastest_epoch",
                     json_real(of_first(trials, TRIAL_SPEED_RANK, TRIAL_CONVERGED_EPOCH)), "trial_count",
                     (json_int_t)trials->count, "steps", (json_int_t)steps, "search_seconds", log->seconds);
}
