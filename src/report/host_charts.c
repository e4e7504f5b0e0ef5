/* Charts of the hosts' links to rank 0, and of the workers that a run went on without. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>

enum { MOST_NAMED_HOSTS = 8 };

static const struct {
    size_t column;
    double unit;
    const char *title, *label;
} link_charts[] = {
    {WORKER_SENT_BYTES, 1e6, "Sent by each host", "sent so far (MB)"},
    {WORKER_RECEIVED_BYTES, 1e6, "Received by each host", "received so far (MB)"},
    {WORKER_BITS, 1, "Each host's compression", "bits per value"},
    {WORKER_ROUND_TRIP, 1e-3, "Each host's round trip", "round trip (ms)"},
};

/* A few hosts of one run get a colour each. Otherwise they are faint lines in the colour of their run. */
static void add_hosts(const plot_request *request, size_t r, size_t k, chart *plot, error *err)
{
    const run_view *run = &request->runs[r];
    size_t first = plot->count;
    bool named = request->count == 1 && run->host_count <= MOST_NAMED_HOSTS, labelled = false;
    for (size_t h = 0; h < run->host_count; h++) {
        if (named)
            chart_add(plot, MARK_LINE, (int)h, printable("host %zu", h), err);
        else
            chart_add(plot, MARK_FAINT, (int)r, NULL, err);
    }
    for (size_t i = 0; i < run->workers.count && !failed(err); i++) {
        const double *row = series_row(&run->workers, i);
        if (isnan(row[WORKER_HOST]))
            continue;
        curve *line = plot->curves[first + (size_t)row[WORKER_HOST]];
        curve_add(line, progress_at(request, run, row[WORKER_SECONDS]),
                  row[link_charts[k].column] / link_charts[k].unit, err);
        if (!named && !labelled && line->count > 0) {
            line->label = legend_entry(request, run, "each host");
            labelled = true;
        }
    }
}

void chart_links(const plot_request *request, figure *out, error *err)
{
    for (size_t k = 0; k < COUNT_OF(link_charts); k++) {
        chart *plot = progress_chart(request, out, link_charts[k].title, link_charts[k].label, err);
        for (size_t r = 0; plot && r < request->count; r++)
            add_hosts(request, r, k, plot, err);
    }
}

static void add_presence(const plot_request *request, size_t r, chart *plot, error *err)
{
    const run_view *run = &request->runs[r];
    curve *line = chart_add(plot, MARK_PATH, (int)r, legend_entry(request, run, "present"), err);
    worker_totals *totals = allocate(run->worker_count + 1, sizeof *totals, err);
    double present = (double)run->worker_count, x = progress_at(request, run, 0);
    curve_add(line, x, present, err);
    for (size_t i = 0; totals && i < run->workers.count; i++) {
        const double *row = series_row(&run->workers, i);
        worker_totals *worker = &totals[(size_t)row[WORKER_NUMBER]];
        bool was_absent = worker->absent;
        worker_totals_update(worker, row);
        x = fmax(x, progress_at(request, run, row[WORKER_SECONDS]));
        if (worker->absent == was_absent)
            continue;
        curve_add(line, x, present, err);
        present += was_absent ? 1 : -1;
        curve_add(line, x, present, err);
    }
    curve_add(line, x, present, err);
    free(totals);
}

void chart_presence(const plot_request *request, figure *out, error *err)
{
    chart *plot = progress_chart(request, out, "Lost and rejoined workers", "workers", err);
    if (plot)
        plot->y.low = 0;
    for (size_t r = 0; plot && r < request->count; r++)
        if (column_mean(&request->runs[r].workers, WORKER_LOST, 0, 1) > 0)
            add_presence(request, r, plot, err);
}
