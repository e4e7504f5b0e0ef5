/* Charts of the workers: their loss, their distance from the center, and where their time went. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>

enum { MOST_NAMED_WORKERS = 8 };

static double mean_height(const curve *line)
{
    double sum = 0;
    for (size_t i = 0; i < line->count; i++)
        sum += line->points[i].y;
    return sum / (double)line->count;
}

/* In a crowd, names the worker whose line lies highest. */
static void single_out(chart *plot, size_t count, error *err)
{
    size_t highest = 0;
    double height = -INFINITY;
    for (size_t w = 0; w < count; w++) {
        double mean = mean_height(plot->curves[w]);
        if (mean > height) {
            height = mean;
            highest = w;
        }
    }
    const curve *source = plot->curves[highest];
    curve *copy = chart_add(plot, MARK_LINE, 1, printable("highest: worker %zu", highest), err);
    for (size_t i = 0; i < source->count; i++)
        curve_add(copy, source->points[i].x, source->points[i].y, err);
}

/* A few workers of one run get a colour each. Otherwise they are faint lines around their mean. */
static void add_workers(const plot_request *request, size_t r, size_t column, chart *plot, error *err)
{
    const run_view *run = &request->runs[r];
    size_t first = plot->count, workers = run->worker_count;
    bool alone = request->count == 1, named = alone && workers <= MOST_NAMED_WORKERS;
    for (size_t w = 0; w < workers; w++) {
        if (named)
            chart_add(plot, MARK_LINE, (int)w, printable("worker %zu", w), err);
        else
            chart_add(plot, MARK_FAINT, alone ? COLOUR_GREY : (int)r,
                      alone && w == 0 ? printable("each of %zu workers", workers) : NULL, err);
    }
    curve *mean =
        named ? NULL : chart_add(plot, MARK_LINE, (int)r, printable("%s", alone ? "mean" : run->label), err);
    for (size_t i = 0; i < run->workers.count && !failed(err); i++) {
        const double *row = series_row(&run->workers, i);
        double x = progress_at(request, run, row[WORKER_SECONDS]);
        curve_add(plot->curves[first + (size_t)row[WORKER_NUMBER]], x, row[column], err);
        curve_add(mean, x, row[column], err);
    }
    if (failed(err) || !mean || mean->count == 0)
        return;
    curve_sort(mean);
    curve_average(mean, MAX(mean->count / workers, 1));
    if (alone)
        single_out(plot, workers, err);
}

static void chart_workers(const plot_request *request, size_t column, chart *plot, error *err)
{
    if (!plot)
        return;
    plot->y.scale = column == WORKER_DISTANCE && request->count == 1 ? SCALE_LINEAR : SCALE_BY_VALUES;
    /* Among several runs, one that diverges must not flatten the others. */
    for (size_t r = 0; column == WORKER_LOSS && request->count > 1 && r < request->count; r++)
        if (request->runs[r].center.count > 0)
            plot->y.ceiling =
                fmax(plot->y.ceiling, 10 * series_row(&request->runs[r].center, 0)[CENTER_TRAIN_LOSS]);
    for (size_t r = 0; r < request->count; r++)
        if (column != WORKER_DISTANCE || column_last(&request->runs[r].workers, column) > 0 ||
            request->runs[r].worker_count > 1)
            add_workers(request, r, column, plot, err);
}

void chart_worker_loss(const plot_request *request, figure *out, error *err)
{
    chart_workers(request, WORKER_LOSS,
                  progress_chart(request, out, "Each worker's loss", loss_label(request), err), err);
}

void chart_distance(const plot_request *request, figure *out, error *err)
{
    chart_workers(request, WORKER_DISTANCE,
                  progress_chart(request, out, "Each worker's distance", distance_label, err), err);
}

/* Adds a bar for the mean of some workers, to a chart whose curves are the four uses of time. */
static void add_bar(chart *plot, json_t *name, const worker_totals *workers, size_t count, error *err)
{
    double parts[4] = {0}, from = 0;
    for (const worker_totals *t = workers; t < workers + count; t++) {
        parts[0] += t->compute;
        parts[1] += t->exchange;
        parts[2] += t->read;
        parts[3] += fmax(t->seconds - t->compute - t->exchange - t->read, 0);
    }
    json_array_append_new(plot->bar_names, name);
    for (size_t k = 0; k < COUNT_OF(parts); k++) {
        double to = from + parts[k] / (double)count;
        curve_add(plot->curves[k], from, to, err);
        from = to;
    }
}

void chart_time(const plot_request *request, figure *out, error *err)
{
    static const char *const uses[] = {"computing", "exchanging", "reading", "evaluating or idle"};
    bool alone = request->count == 1;
    chart *plot = figure_add(out, json_string("Where the time went"),
                             json_string(alone ? "time (s)" : "time of the mean worker (s)"),
                             json_string(alone ? "worker" : "run"), err);
    for (size_t k = 0; k < COUNT_OF(uses); k++)
        chart_add(plot, MARK_BAR, (int)k, json_string(uses[k]), err);
    if (failed(err))
        return;
    plot->bar_names = json_array();
    for (const run_view *run = request->runs; run < request->runs + request->count; run++) {
        for (size_t w = 0; alone && w < run->worker_count; w++)
            add_bar(plot, printable("%zu", w), &run->totals[w], 1, err);
        if (!alone && run->worker_count > 0)
            add_bar(plot, printable("%s", run->label), run->totals, run->worker_count, err);
    }
}
