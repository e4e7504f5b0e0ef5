/* What the kinds of plot share. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

const char accuracy_label[] = "validation accuracy (%)";
const char distance_label[] = "distance from the center (L2 norm)";

chart *progress_chart(const plot_request *request, figure *out, const char *title, const char *y_label,
                      error *err)
{
    return figure_add(out, json_string(title), json_string(request->against->label), json_string(y_label),
                      err);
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
