/* Charts of the center over the run: loss, residual, accuracy and parameters. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>

enum { MOST_PARAMETERS = 10 };

static void add_column(const plot_request *request, const run_view *run, size_t column, curve *line,
                       error *err)
{
    double factor = column == CENTER_VALIDATION_ACCURACY ? 100 : 1;
    for (size_t i = 0; i < run->center.count; i++) {
        const double *row = series_row(&run->center, i);
        curve_add(line, row[request->against->center_column], factor * row[column], err);
    }
}

/* A line for each run. */
static void overlay(const plot_request *request, size_t column, chart *plot, error *err)
{
    for (size_t r = 0; r < request->count; r++) {
        const run_view *run = &request->runs[r];
        add_column(request, run, column, chart_add(plot, MARK_LINE, (int)r, printable("%s", run->label), err),
                   err);
    }
}

/* Among several runs, one that diverges must not flatten the others. */
static void overlay_loss(const plot_request *request, size_t column, chart *plot, error *err)
{
    overlay(request, column, plot, err);
    if (!plot)
        return;
    plot->y.scale = SCALE_BY_VALUES;
    for (size_t c = 0; request->count > 1 && c < plot->count; c++)
        if (plot->curves[c]->count > 0)
            plot->y.ceiling = fmax(plot->y.ceiling, 10 * plot->curves[c]->points[0].y);
}

void chart_loss(const plot_request *request, figure *out, error *err)
{
    const run_view *run = &request->runs[0];
    const char *label = loss_label(request);
    bool all_residuals = true;
    for (size_t r = 0; r < request->count; r++)
        all_residuals = all_residuals && column_present(&request->runs[r].center, CENTER_RESIDUAL_NORM);
    overlay_loss(request, CENTER_RESIDUAL_NORM,
                 progress_chart(request, out, "Residual", "norm of Ax - b (units of b)", err), err);
    if (all_residuals)
        return;
    if (request->count > 1) {
        overlay_loss(request, CENTER_TRAIN_LOSS, progress_chart(request, out, "Training loss", label, err),
                     err);
        overlay_loss(request, CENTER_VALIDATION_LOSS,
                     progress_chart(request, out, "Validation loss", label, err), err);
        return;
    }
    chart *plot = progress_chart(request, out, "Loss", label, err);
    add_column(request, run, CENTER_TRAIN_LOSS, chart_add(plot, MARK_LINE, 0, json_string("training"), err),
               err);
    add_column(request, run, CENTER_VALIDATION_LOSS,
               chart_add(plot, MARK_LINE, 1, json_string("validation"), err), err);
    if (plot)
        plot->y.scale = SCALE_BY_VALUES;
}

void chart_accuracy(const plot_request *request, figure *out, error *err)
{
    chart *plot = progress_chart(request, out, "Accuracy", accuracy_label, err);
    overlay(request, CENTER_VALIDATION_ACCURACY, plot, err);
    if (plot)
        plot->y.past_start = plot->y.percent = true;
}

static void add_parameters(const plot_request *request, const run_view *run, chart *plot, error *err)
{
    size_t count = request->options->parameters.count, x = request->against->center_column;
    if (count == 0)
        count = MIN(run->parameter_count, MAX(MOST_PARAMETERS / request->count, 1));
    quadratic loss = run == request->runs ? quadratic_read(run, err) : (quadratic){0};
    for (size_t k = 0; k < count && !failed(err); k++) {
        size_t j = chosen_parameter(request, run, k, err);
        const char *name = json_string_value(json_array_get(run->parameter_names, j));
        curve *line = chart_add(plot, MARK_LINE, run_colour(request, (size_t)(run - request->runs), k),
                                legend_entry(request, run, name), err);
        for (size_t i = 0; i < run->center.count; i++)
            curve_add(line, series_row(&run->center, i)[x], run->parameters[i * run->parameter_count + j],
                      err);
    }
    for (size_t k = 0; loss.minimum && k < count && !failed(err); k++) {
        curve *level = chart_add(plot, MARK_DASHED, COLOUR_GREY, k ? NULL : json_string("solution"), err);
        double value = loss.minimum[chosen_parameter(request, run, k, err)];
        for (size_t i = 0; i < run->center.count; i += 1 + i / 4)
            curve_add(level, series_row(&run->center, i)[x], value, err);
        curve_add(level, column_last(&run->center, x), value, err);
    }
    quadratic_free(&loss);
}

void chart_parameters(const plot_request *request, figure *out, error *err)
{
    chart *plot = progress_chart(request, out, "Parameters", "value (units of the data)", err);
    for (size_t r = 0; r < request->count; r++)
        if (request->runs[r].parameter_count > 0)
            add_parameters(request, &request->runs[r], plot, err);
}
