/* Charts of a finished run's stored predictions: against the true values, and their calibration. */
#include "report/kinds.h"

#include "base/memory.h"
#include "predict/target_metrics.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

/* The clouds of more runs would hide each other, so each is then drawn as the means of so many groups. */
enum { MOST_CLOUDS = 3, GROUPS = 10 };

/* Clouds in one chart share so many points. The rows are in random order, so the first are a fair sample. */
enum { OVERLAID_POINTS = 1500 };

/* A terminal draws only the points of the diagonal, and a scale that the user sets may bend it. */
enum { DIAGONAL_POINTS = 48 };

/* A training has no predictions unless it has finished under a version that stores them. */
static void note_missing(const plot_request *request, figure *out)
{
    json_t *names = json_object(), *listed = NULL;
    const char *reason = NULL;
    for (const run_view *run = request->runs; run < request->runs + request->count; run++)
        if (json_object_size(run->predictions) == 0 &&
            strcmp(member_text(run->root, "command"), "train") == 0)
            wording_append(names,
                           strcmp(run->status, "finished") == 0
                               ? "older versions of easgd stored none; train again to get them"
                               : "a run stores them when it finishes",
                           ", ", printable("%s", run->label));
    json_object_foreach (names, reason, listed)
        figure_note(out, printable("No predictions in %s: %s.", json_string_value(listed), reason));
    json_decref(names);
}

/* Runs share a chart, among those from `first` on, if it says the same of them. Takes over the strings. */
static chart *shared_chart(figure *out, size_t first, json_t *title, json_t *x_label, json_t *y_label,
                           error *err)
{
    for (size_t i = first; i < out->count; i++) {
        chart *plot = out->charts[i];
        if (json_equal(plot->title, title) && json_equal(plot->x.label, x_label)) {
            json_decref(title);
            json_decref(x_label);
            json_decref(y_label);
            return plot;
        }
    }
    return figure_add(out, title, x_label, y_label, err);
}

static const char *split_of(const run_view *run) { return member_text(run->predictions, "split"); }

static const char *output_name(const run_view *run, size_t k)
{
    return json_string_value(json_array_get(json_object_get(run->predictions, "names"), k));
}

static void add_diagonal(chart *plot, double low, double high, const char *label, error *err)
{
    curve *line = chart_add(plot, MARK_DASHED, COLOUR_GREY, json_string(label), err);
    for (int i = 0; i <= DIAGONAL_POINTS; i++) {
        double share = (double)i / DIAGONAL_POINTS;
        double value = plot->x.scale == SCALE_LOG ? low * pow(high / low, share) : low + share * (high - low);
        curve_add(line, value, value, err);
    }
}

static void swap_coordinates(curve *line)
{
    for (point *p = line->points; p < line->points + line->count; p++)
        *p = (point){p->y, p->x};
}

/* The groups go by the prediction: by the true value, even the best model's means would leave the diagonal.
 */
static void reduce_to_means(curve *cloud)
{
    swap_coordinates(cloud);
    curve_sort(cloud);
    curve_average(cloud, MIN(cloud->count, GROUPS));
    swap_coordinates(cloud);
    cloud->style = MARK_LINKED;
}

/* Gives both axes one scale and, through the diagonal, one range. */
static void complete_scatter(chart *plot, error *err)
{
    double low = INFINITY, high = -INFINITY, sum = 0, log_sum = 0, count = 0;
    bool crowded = plot->count > MOST_CLOUDS;
    for (size_t c = 0; c < plot->count; c++) {
        curve *cloud = plot->curves[c];
        if (crowded)
            reduce_to_means(cloud);
        else if (plot->count > 1)
            cloud->count = MIN(cloud->count, OVERLAID_POINTS / plot->count);
        for (const point *p = cloud->points; p < cloud->points + cloud->count; p++) {
            low = fmin(low, fmin(p->x, p->y));
            high = fmax(high, fmax(p->x, p->y));
            sum += p->x;
            log_sum += p->x > 0 ? log(p->x) : 0;
            count++;
        }
    }
    if (count == 0)
        return;
    if (crowded) {
        json_t *label = printable("%s, mean of each tenth by prediction", json_string_value(plot->x.label));
        json_decref(plot->x.label);
        plot->x.label = label;
    }
    plot->x.scale = plot->y.scale =
        spans_decades(low > 0, sum / count, log_sum / count) ? SCALE_LOG : SCALE_LINEAR;
    add_diagonal(plot, low, high, "exact", err);
}

static void add_clouds(const plot_request *request, size_t r, figure *out, size_t first, error *err)
{
    const run_view *run = &request->runs[r];
    shape extent = {0}, true_extent = {0};
    double *predicted = archive_get_array(run->file, PREDICTED_VALUES_PATH, ELEMENT_F64, &extent, err);
    double *truth = archive_get_array(run->file, TRUE_VALUES_PATH, ELEMENT_F64, &true_extent, err);
    size_t rows = extent.sizes[0], targets = extent.sizes[1];
    if (extent.rank != 2 || true_extent.rank != 2 || rows != true_extent.sizes[0] ||
        targets != true_extent.sizes[1] || !output_name(run, targets - 1))
        fail(err, EASGD_ERR_INPUT, "%s: the values and names in %s do not match", run->path,
             PREDICTIONS_GROUP);
    for (size_t k = 0; k < targets && !failed(err); k++) {
        const char *name = output_name(run, k) ? output_name(run, k) : "target";
        chart *plot = shared_chart(out, first, printable("Predicted against true, %s rows", split_of(run)),
                                   printable("true %s", name), json_string("predicted"), err);
        curve *cloud =
            chart_add(plot, MARK_CLOUD, (int)r,
                      request->count > 1 ? printable("%s", run->label) : printable("%zu rows", rows), err);
        for (size_t i = 0; i < rows; i++)
            curve_add(cloud, truth[i * targets + k], predicted[i * targets + k], err);
    }
    double all_targets = member_number(run->predictions, "targets");
    if (all_targets > (double)targets)
        figure_note(out,
                    printable("Predictions are of the first %zu of %.0f targets.", targets, all_targets));
    free(predicted);
    free(truth);
}

void chart_predicted(const plot_request *request, figure *out, error *err)
{
    size_t first = out->count;
    note_missing(request, out);
    for (size_t r = 0; r < request->count && !failed(err); r++)
        if (archive_has(request->runs[r].file, PREDICTED_VALUES_PATH))
            add_clouds(request, r, out, first, err);
    for (size_t i = first; i < out->count && !failed(err); i++)
        complete_scatter(out->charts[i], err);
}

/* The expected calibration error: the mean gap between probability and frequency, by the bins' weights. */
static double calibration_error(const series *bins)
{
    double gaps = 0, weight = 0;
    for (size_t b = 0; b < bins->count; b++) {
        const double *bin = series_row(bins, b);
        gaps += bin[CALIBRATION_WEIGHT] * fabs(bin[CALIBRATION_PREDICTED] - bin[CALIBRATION_OBSERVED]);
        weight += bin[CALIBRATION_WEIGHT];
    }
    return gaps / weight;
}

static json_t *probability_label(const run_view *run)
{
    return output_name(run, 0) ? printable("predicted probability of class %s", output_name(run, 0))
                               : json_string("probability of the predicted class");
}

static void add_reliability(const plot_request *request, size_t r, figure *out, size_t first, error *err)
{
    const run_view *run = &request->runs[r];
    const series *bins = &run->calibration;
    char text[64];
    snprintf(text, sizeof text, "ECE %.3f%s", calibration_error(bins),
             request->count > 1 ? "" : "; rows at each point");
    chart *plot =
        shared_chart(out, first, printable("Calibration, %s rows", split_of(run)), probability_label(run),
                     json_string(output_name(run, 0) ? "share in that class" : "share correct"), err);
    curve *line = chart_add(plot, MARK_LINKED, (int)r, legend_entry(request, run, text), err);
    if (line && request->count == 1)
        line->captions = json_array();
    for (size_t b = 0; line && b < bins->count; b++) {
        const double *bin = series_row(bins, b);
        curve_add(line, bin[CALIBRATION_PREDICTED], bin[CALIBRATION_OBSERVED], err);
        if (line->captions && json_array_size(line->captions) < line->count)
            json_array_append_new(line->captions, printable("%.0f", bin[CALIBRATION_ROWS]));
    }
}

/* Several runs' counts have no room beside their points. */
static void add_counts(const plot_request *request, size_t r, figure *out, size_t first, error *err)
{
    const run_view *run = &request->runs[r];
    chart *plot = shared_chart(out, first, printable("Calibration's bins, %s rows", split_of(run)),
                               probability_label(run), json_string("rows in the bin"), err);
    curve *line = chart_add(plot, MARK_LINKED, (int)r, printable("%s", run->label), err);
    for (size_t b = 0; b < run->calibration.count; b++) {
        const double *bin = series_row(&run->calibration, b);
        curve_add(line, bin[CALIBRATION_LOW] + 0.5 / CALIBRATION_BINS, bin[CALIBRATION_ROWS], err);
    }
    if (!plot)
        return;
    plot->x.low = -0.05;
    plot->x.high = 1.05;
    plot->y.scale = SCALE_BY_VALUES;
}

void chart_calibration(const plot_request *request, figure *out, error *err)
{
    size_t first = out->count;
    note_missing(request, out);
    for (size_t r = 0; r < request->count; r++)
        if (request->runs[r].calibration.count > 0)
            add_reliability(request, r, out, first, err);
    for (size_t i = first; i < out->count; i++)
        add_diagonal(out->charts[i], 0, 1, "calibrated", err);
    for (size_t r = 0; request->count > 1 && r < request->count; r++)
        if (request->runs[r].calibration.count > 0)
            add_counts(request, r, out, first, err);
}
