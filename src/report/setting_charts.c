/* Charts that compare settings: the trials of a search, and a sweep over several runs. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/search/variations.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

enum { NAMED_TRIALS = 6 };

/* Sorts the points by x, and of those at one x keeps the highest or the lowest. */
static void keep_best(curve *line, bool highest)
{
    size_t kept = 0;
    curve_sort(line);
    for (size_t i = 0; i < line->count; i++) {
        point p = line->points[i];
        if (kept == 0 || line->points[kept - 1].x != p.x)
            line->points[kept++] = p;
        else if ((p.y > line->points[kept - 1].y) == highest)
            line->points[kept - 1] = p;
    }
    line->count = kept;
}

double useful_ceiling(const series *trials)
{
    double best = INFINITY, ceiling = 0;
    for (size_t i = 0; i < trials->count; i++)
        best = fmin(best, series_row(trials, i)[TRIAL_LOSS]);
    for (size_t i = 0; i < trials->count; i++) {
        double loss = series_row(trials, i)[TRIAL_LOSS];
        size_t below = 0;
        for (size_t k = 0; k < trials->count; k++)
            below += series_row(trials, k)[TRIAL_LOSS] < loss;
        if (3 * below <= 2 * trials->count)
            ceiling = fmax(ceiling, loss);
    }
    return isfinite(best) ? fmax(ceiling, 2 * best) : 0;
}

static void add_rates(const plot_request *request, size_t r, chart *plot, error *err)
{
    const run_view *run = &request->runs[r];
    int colour = run_colour(request, r, 0), second = run_colour(request, r, 1);
    curve *full = chart_add(plot, MARK_LINKED, colour, legend_entry(request, run, "full length"), err);
    curve *brief = chart_add(plot, MARK_LINKED, second, legend_entry(request, run, "short trials"), err);
    curve *diverged = chart_add(plot, MARK_ABOVE, second, legend_entry(request, run, "diverged"), err);
    curve *high =
        chart_add(plot, MARK_ABOVE, COLOUR_GREY, legend_entry(request, run, "above the chart"), err);
    for (size_t i = 0; i < run->trials.count && !failed(err); i++) {
        const double *trial = series_row(&run->trials, i);
        if (plot->y.ceiling > 0 && trial[TRIAL_LOSS] > plot->y.ceiling)
            curve_add(high, trial[TRIAL_LR], 0, err);
        if (trial[TRIAL_DIVERGED] > 0)
            curve_add(diverged, trial[TRIAL_LR], 0, err);
        else
            curve_add(trial[TRIAL_SHORT] > 0 ? brief : full, trial[TRIAL_LR], trial[TRIAL_LOSS], err);
        if (trial[TRIAL_LOSS_RANK] == 1) {
            char text[64];
            snprintf(text, sizeof text, "best, %g", trial[TRIAL_LR]);
            curve_add(chart_add(plot, MARK_SPOT, COLOUR_BLACK, legend_entry(request, run, text), err),
                      trial[TRIAL_LR], trial[TRIAL_LOSS], err);
        }
    }
    if (failed(err))
        return;
    curve_sort(full);
    curve_sort(brief);
}

/* The title for searches that are all ranked on validation loss, all on training loss, or on either. */
static json_t *search_title(const plot_request *request, const char *before, const char *after)
{
    bool validation = false, training = false;
    for (const run_view *run = request->runs; run < request->runs + request->count; run++)
        if (run->trials.count > 0)
            *(column_present(&run->curves, CURVE_VALIDATION_LOSS) ? &validation : &training) = true;
    return printable("%s %s%s", before,
                     validation == training ? ""
                     : validation           ? "validation "
                                            : "training ",
                     after);
}

void chart_rates(const plot_request *request, figure *out, error *err)
{
    chart *plot = figure_add(out, search_title(request, "Final", "loss by learning rate"),
                             json_string("learning rate"), json_string(loss_label(request)), err);
    if (!plot)
        return;
    plot->x.scale = SCALE_LOG;
    plot->y.scale = SCALE_BY_VALUES;
    for (size_t r = 0; r < request->count && !request->options->has.y_range; r++)
        plot->y.ceiling = fmax(plot->y.ceiling, useful_ceiling(&request->runs[r].trials));
    for (size_t r = 0; r < request->count; r++)
        if (!has_variations(request->runs[r].summary))
            add_rates(request, r, plot, err);
}

static void add_trial_curve(const plot_request *request, const run_view *run, const double *trial,
                            curve *line, error *err)
{
    for (size_t i = 0; i < run->curves.count; i++) {
        const double *row = series_row(&run->curves, i);
        if (row[CURVE_TRIAL] == trial[TRIAL_NUMBER])
            curve_add(line, row[request->against->curve_column], curve_loss(row), err);
    }
}

/* The best trials in colour, from the worst of them up so that the winner is on top, over all the others. */
static void add_trials(const plot_request *request, const run_view *run, chart *plot, bool *explained,
                       error *err)
{
    int named = (int)MAX(NAMED_TRIALS / request->count, 1);
    for (size_t i = 0; i < run->trials.count; i++) {
        const double *trial = series_row(&run->trials, i);
        if (trial[TRIAL_LOSS_RANK] >= 1 && trial[TRIAL_LOSS_RANK] <= named)
            continue;
        json_t *label = *explained ? NULL : json_string("other trials");
        add_trial_curve(request, run, trial, chart_add(plot, MARK_FAINT, COLOUR_GREY, label, err), err);
        *explained = true;
    }
    for (int rank = named; rank >= 1; rank--) {
        for (size_t i = 0; i < run->trials.count; i++) {
            const double *trial = series_row(&run->trials, i);
            if (trial[TRIAL_LOSS_RANK] != rank)
                continue;
            char text[256];
            json_t *name = has_variations(run->summary)
                               ? combination_wording(run->summary, trial[TRIAL_COMBINATION])
                               : printable("lr %g", trial[TRIAL_LR]);
            snprintf(text, sizeof text, "%.240s%s", json_string_value(name), rank == 1 ? " (best)" : "");
            json_decref(name);
            int colour = run_colour(request, (size_t)(run - request->runs), (size_t)rank - 1);
            curve *line = chart_add(plot, MARK_LINE, colour, legend_entry(request, run, text), err);
            add_trial_curve(request, run, trial, line, err);
            for (size_t k = 1; line && k < line->count; k++)
                plot->y.ceiling = fmax(plot->y.ceiling, 1.5 * line->points[k].y);
        }
    }
}

void chart_trials(const plot_request *request, figure *out, error *err)
{
    chart *plot = figure_add(out, search_title(request, "Each trial's", "loss"),
                             json_string(request->against->label), json_string(loss_label(request)), err);
    bool explained = false;
    for (size_t r = 0; plot && r < request->count; r++) {
        plot->y.scale = SCALE_BY_VALUES;
        add_trials(request, &request->runs[r], plot, &explained, err);
    }
}

/* The figure of the whole run, which the last row of the trace is too unless the run kept an earlier center.
 */
static double final_figure(const run_view *run, const char *key, size_t column)
{
    double stored = member_number(run->summary, key);
    return isnan(stored) ? column_last(&run->center, column) : stored;
}

static double final_accuracy(const run_view *run)
{
    return 100 * final_figure(run, "validation_accuracy", CENTER_VALIDATION_ACCURACY);
}

static double final_loss(const run_view *run)
{
    double loss = final_figure(run, "validation_loss", CENTER_VALIDATION_LOSS);
    return isnan(loss) ? final_figure(run, "train_loss", CENTER_TRAIN_LOSS) : loss;
}

static double mean_distance(const run_view *run)
{
    double mean = column_mean(&run->workers, WORKER_DISTANCE, 0, 1);
    return mean > 0 ? mean : NAN;
}

/* Runs share a line if they have one label, or without labels one method and optimizer. */
static curve *line_for(const plot_request *request, const run_view *run, chart *plot, error *err)
{
    json_t *name = request->options->label.count > 0
                       ? printable("%s", run->label)
                       : printable("%s %s", member_text(run->settings, "method"),
                                   member_text(run->settings, "optimizer"));
    for (size_t c = 0; c < plot->count; c++) {
        if (json_equal(plot->curves[c]->label, name)) {
            json_decref(name);
            return plot->curves[c];
        }
    }
    return chart_add(plot, MARK_LINKED, (int)plot->count, name, err);
}

static void add_sweep(const plot_request *request, figure *out, const char *title, const char *y_label,
                      double (*measure)(const run_view *), error *err)
{
    const char *setting = request->options->by;
    char key[OPTION_CHOICE_SIZE] = {0};
    for (size_t i = 0; setting[i] && i + 1 < sizeof key; i++)
        key[i] = (char)(setting[i] == '-' ? '_' : setting[i]);
    chart *plot = figure_add(out, printable("%s by %s", title, setting), printable("%s", setting),
                             json_string(y_label), err);
    for (const run_view *run = request->runs; run < request->runs + request->count && !failed(err); run++) {
        double x = member_number(json_object_get(run->settings, key) ? run->settings : run->summary, key);
        curve *line = line_for(request, run, plot, err);
        if (isnan(x))
            fail(err, EASGD_ERR_INPUT, "%s has no numeric setting '%s' to sweep --by", run->path, setting);
        else if (strcmp(run->status, "diverged") != 0)
            curve_add(line, x, measure(run), err);
    }
    if (failed(err))
        return;
    for (size_t c = 0; c < plot->count; c++)
        keep_best(plot->curves[c], measure == final_accuracy);
    plot->x.scale = SCALE_BY_VALUES;
    plot->y.scale = measure == final_accuracy ? SCALE_LINEAR : SCALE_BY_VALUES;
}

void chart_sweep(const plot_request *request, figure *out, error *err)
{
    if (isnan(final_accuracy(request->runs)))
        add_sweep(request, out, "Final loss", loss_label(request), final_loss, err);
    else
        add_sweep(request, out, "Final accuracy", accuracy_label, final_accuracy, err);
}

void chart_spread(const plot_request *request, figure *out, error *err)
{
    add_sweep(request, out, "Workers' mean distance", distance_label, mean_distance, err);
}
