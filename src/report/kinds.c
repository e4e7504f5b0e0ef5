/* What the kinds of plot share. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

/* On a linear axis, a run that is this much shorter than another is a smear at the edge. */
static const double WIDE_LENGTH_RATIO = 20;

const char accuracy_label[] = "validation accuracy (%)";
const char distance_label[] = "distance from the center (L2 norm)";

/* A run that ended badly is short for that reason, and does not count. */
static bool lengths_differ_widely(const plot_request *request)
{
    double shortest = INFINITY, longest = 0;
    for (const run_view *run = request->runs; run < request->runs + request->count; run++) {
        double length = column_last(&run->center, request->against->center_column);
        if (length > 0 && strcmp(run->status, "finished") == 0) {
            shortest = fmin(shortest, length);
            longest = fmax(longest, length);
        }
    }
    return longest > WIDE_LENGTH_RATIO * shortest;
}

chart *progress_chart(const plot_request *request, figure *out, const char *title, const char *y_label,
                      error *err)
{
    chart *plot =
        figure_add(out, json_string(title), json_string(request->against->label), json_string(y_label), err);
    if (plot && lengths_differ_widely(request))
        plot->x.scale = SCALE_LOG;
    return plot;
}

double progress_at(const plot_request *request, const run_view *run, double seconds)
{
    size_t column = request->against->center_column;
    const series *center = &run->center;
    if (column == CENTER_SECONDS || center->count == 0)
        return column == CENTER_SECONDS ? seconds : NAN;
    size_t low = 0, high = center->count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(series_row(center, middle)[CENTER_SECONDS] <= seconds ? &low : &high) = middle;
    }
    const double *a = series_row(center, low), *b = series_row(center, high);
    double share = (seconds - a[CENTER_SECONDS]) / (b[CENTER_SECONDS] - a[CENTER_SECONDS]);
    return a[column] + fmax(fmin(share, 1), 0) * (b[column] - a[column]);
}

json_t *legend_entry(const plot_request *request, const run_view *run, const char *thing)
{
    return request->count > 1 ? printable("%s: %s", run->label, thing) : printable("%s", thing);
}

int run_colour(const plot_request *request, size_t r, size_t k)
{
    size_t rounds = (request->count + COLOUR_COUNT - 1) / COLOUR_COUNT;
    return (int)(request->count == 1 ? k : r + k * rounds * COLOUR_COUNT);
}

static const char *loss_of(const run_view *run)
{
    const char *model = member_text(run->settings, "model");
    const char *loss = member_text(run->settings, "loss");
    if (strcmp(model, "linear") == 0 && (!*loss || strcmp(loss, "squared") == 0) &&
        strcmp(member_text(run->settings, "target_scale"), "log") != 0)
        return "loss (half the mean squared error)";
    bool classifies = strcmp(model, "logistic") == 0 || strcmp(model, "softmax") == 0 ||
                      column_present(&run->center, CENTER_VALIDATION_ACCURACY) ||
                      column_present(&run->trials, TRIAL_VALIDATION_ACCURACY);
    return classifies ? "loss (nats per row)" : "loss (mean per sample)";
}

const char *loss_label(const plot_request *request)
{
    const char *label = loss_of(&request->runs[0]);
    for (size_t r = 1; r < request->count; r++)
        if (strcmp(label, loss_of(&request->runs[r])) != 0)
            return "loss (mean per sample)";
    return label;
}

size_t chosen_parameter(const plot_request *request, const run_view *run, size_t k, error *err)
{
    const count_list *chosen = &request->options->parameters;
    size_t index = k < chosen->count ? (size_t)chosen->items[k] - 1 : k;
    if (index < run->parameter_count)
        return index;
    fail(err, EASGD_ERR_INPUT, "--parameters names number %zu, but %s traces %zu", index + 1, run->path,
         run->parameter_count);
    return 0;
}
