/* The kinds of plot. Each adds its charts for a set of runs, and leaves them empty if it has no data. */
#pragma once

#include "options/settings.h"
#include "report/chart.h"
#include "report/run_view.h"

/* A measure of progress, which can be the horizontal axis. */
typedef struct progress_axis {
    const char *name, *label;
    size_t center_column, curve_column;
} progress_axis;

typedef struct plot_request {
    const run_view *runs;
    size_t count;
    const progress_axis *against;
    const settings *options;
} plot_request;

typedef void chart_maker(const plot_request *request, figure *out, error *err);

chart_maker chart_loss, chart_accuracy, chart_parameters;         /* center_charts.c */
chart_maker chart_worker_loss, chart_distance, chart_time;        /* worker_charts.c */
chart_maker chart_links, chart_presence;                          /* host_charts.c */
chart_maker chart_predicted, chart_calibration;                   /* prediction_charts.c */
chart_maker chart_path;                                           /* path_chart.c */
chart_maker chart_ridge, chart_image;                             /* solution.c */
chart_maker chart_rates, chart_trials, chart_sweep, chart_spread; /* setting_charts.c */
chart_maker chart_options;                                        /* search/option_charts.c */

/* A new chart over the request's measure of progress. */
chart *progress_chart(const plot_request *request, figure *out, const char *title, const char *y_label,
                      error *err);

/* Workers report by the clock, so their progress is read off the center's trace at that time. */
double progress_at(const plot_request *request, const run_view *run, double seconds);

/* A legend entry for one thing in a run; with several runs, it names the run too. */
json_t *legend_entry(const plot_request *request, const run_view *run, const char *thing);

/* The colour of the k-th line of run r. Among several runs, all of a run's lines have its hue. */
int run_colour(const plot_request *request, size_t r, size_t k);

/* The name of the runs' loss with its unit, for an axis. */
const char *loss_label(const plot_request *request);

/* Of a search's trials. Losses above it say no more than that a setting is wrong, so they may leave a chart.
 */
double useful_ceiling(const series *trials);

extern const char accuracy_label[], distance_label[];

/* The index of the k-th parameter to draw. Fails if the run has no such parameter. */
size_t chosen_parameter(const plot_request *request, const run_view *run, size_t k, error *err);

/* A loss of the form x.G.x / 2 - m.x over a run's traced parameters. */
typedef struct quadratic {
    double *gram, *minimum; /* n x n and n; NULL if the run stores none */
} quadratic;

quadratic quadratic_read(const run_view *run, error *err);
void quadratic_free(quadratic *loss);
