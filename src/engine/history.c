/* Adding to the traces, and reading them. */
#include "engine/history.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

easgd_status history_create(int workers, int64_t rows, size_t parameters, history *out, error *err)
{
    *out = (history){center_series(),
                     worker_series(),
                     {.width = parameters},
                     rows,
                     workers,
                     allocate((size_t)workers, sizeof *out->recent, err)};
    return err->status;
}

void history_free(history *traces)
{
    series_free(&traces->center);
    series_free(&traces->workers);
    series_free(&traces->parameters);
    free(traces->recent);
    traces->recent = NULL;
}

void history_add_report(history *traces, const worker_report *report, error *err)
{
    series_append(&traces->workers, report->row, err);
    traces->recent[(int)report->row[WORKER_NUMBER]] =
        (struct recent_loss){report->row[WORKER_LOSS], report->loss_count};
}

void history_add_notice(history *traces, double *row, error *err)
{
    size_t last = traces->workers.count;
    while (last > 0 && series_row(&traces->workers, last - 1)[WORKER_NUMBER] != row[WORKER_NUMBER])
        last--;
    for (size_t column = 0; column < WORKER_HOST; column++)
        if (isnan(row[column]))
            row[column] = last > 0 ? series_row(&traces->workers, last - 1)[column] : column == WORKER_TAU;
    series_append(&traces->workers, row, err);
    traces->recent[(int)row[WORKER_NUMBER]].count = 0;
}

double history_recent_loss(const history *traces)
{
    double sum = 0, count = 0;
    for (int w = 0; w < traces->worker_count; w++) {
        sum += traces->recent[w].mean * traces->recent[w].count;
        count += traces->recent[w].count;
    }
    return count > 0 ? sum / count : NAN;
}

void history_add_center(history *traces, const progress *at, scores found, const double *parameters,
                        error *err)
{
    series *trace = &traces->center;
    double row[CENTER_WIDTH] = {[CENTER_SECONDS] = at->seconds,
                                [CENTER_STEPS] = (double)at->steps,
                                [CENTER_SAMPLES] = (double)at->samples,
                                [CENTER_EPOCH] =
                                    traces->rows > 0 ? (double)at->samples / (double)traces->rows : NAN,
                                [CENTER_TRAIN_LOSS] = found.train_loss,
                                [CENTER_VALIDATION_LOSS] = found.validation_loss,
                                [CENTER_VALIDATION_ACCURACY] = found.validation_accuracy,
                                [CENTER_RESIDUAL_NORM] = NAN};
    if (trace->count > 0 && series_row(trace, trace->count - 1)[CENTER_STEPS] == row[CENTER_STEPS])
        trace->count--;
    traces->parameters.count = MIN(traces->parameters.count, trace->count);
    if (series_append(trace, row, err) == EASGD_OK && parameters)
        series_append(&traces->parameters, parameters, err);
}

scores history_scores(const history *traces, size_t row)
{
    if (row >= traces->center.count)
        return (scores){NAN, NAN, NAN};
    const double *values = series_row(&traces->center, row);
    return (scores){values[CENTER_TRAIN_LOSS], values[CENTER_VALIDATION_LOSS],
                    values[CENTER_VALIDATION_ACCURACY]};
}

static void drop_after(series *trace, size_t column, double last)
{
    while (trace->count > 0 && series_row(trace, trace->count - 1)[column] > last)
        trace->count--;
}

void history_rewind(history *traces, const progress *at)
{
    drop_after(&traces->center, CENTER_SAMPLES, (double)at->samples);
    drop_after(&traces->workers, WORKER_SECONDS, at->seconds);
    traces->parameters.count = MIN(traces->parameters.count, traces->center.count);
    memset(traces->recent, 0, (size_t)traces->worker_count * sizeof *traces->recent);
}

double history_mean_tau(const history *traces)
{
    double sum = 0;
    for (size_t i = 0; i < traces->workers.count; i++)
        sum += series_row(&traces->workers, i)[WORKER_TAU];
    return traces->workers.count > 0 ? sum / (double)traces->workers.count : 1;
}
