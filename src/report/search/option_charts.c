/* The loss of a search's trials against each option that it varied. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/search/variations.h"
#include "report/wording.h"
#include <math.h>

enum { LENGTHS = 3, MOST_NAMED_NUMBERS = 12 };

/* Rows of names are one apart. Each length of trial has a line of its own within a row. */
static const double LENGTH_OFFSET = 0.2;

static const char *const length_names[LENGTHS] = {"full length", "a third", "a ninth"};

static size_t length_of(const double *trial)
{
    return trial[TRIAL_SHARE] >= 1 ? 0 : trial[TRIAL_SHARE] > 0.2 ? 1 : 2;
}

static size_t place_in(const json_t *list, const json_t *value)
{
    size_t place = 0;
    while (place < json_array_size(list) && !json_equal(json_array_get(list, place), value))
        place++;
    return place;
}

/* A list of one number, as of hidden widths, counts as that number. NaN for any other value. */
static double number_of(const json_t *value)
{
    value = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* The option's values: numbers in rising order, and then the others as they come. */
static json_t *values_of(const run_view *run, const char *name)
{
    json_t *values = json_array();
    for (size_t i = 0; i < run->trials.count; i++) {
        json_t *value = variation_value(run->summary, series_row(&run->trials, i)[TRIAL_COMBINATION], name);
        size_t place = json_array_size(values);
        if (!value || place_in(values, value) < place)
            continue;
        while (place > 0 && !isnan(number_of(value)) &&
               !(number_of(json_array_get(values, place - 1)) < number_of(value)))
            place--;
        json_array_insert(values, place, value);
    }
    return values;
}

/* Whether the values go along an axis of numbers. A few that start at zero are named instead, since they are
 * mostly decades, and a log axis has no place for zero. */
static bool are_numbers(const json_t *values)
{
    size_t count = json_array_size(values);
    return count > 2 && !isnan(number_of(json_array_get(values, count - 1))) &&
           (number_of(json_array_get(values, 0)) > 0 || count > MOST_NAMED_NUMBERS);
}

/* Zero may head a range that is spaced on a log scale, and is then drawn one step below the next value. */
static double place_of_zero(const json_t *values)
{
    size_t count = json_array_size(values);
    double next = number_of(json_array_get(values, 1)), last = number_of(json_array_get(values, count - 1));
    bool logarithmic = next > 0 && number_of(json_array_get(values, count / 2)) < last / 4;
    return logarithmic && number_of(json_array_get(values, 0)) == 0 ? next / pow(last / next, 0.1) : 0;
}

typedef struct option_chart {
    chart *plot;
    json_t *values;
    bool named;  /* the values are rows, and the loss runs along them */
    double zero; /* where that value is drawn */
    double ceiling;
} option_chart;

static void add_point(const option_chart *on, curve *line, const json_t *value, const double *trial,
                      error *err)
{
    double offset = LENGTH_OFFSET * ((double)length_of(trial) - 1);
    double loss = line && line->style == MARK_ABOVE ? 0 : fmin(trial[TRIAL_LOSS], on->ceiling);
    if (on->named)
        curve_add(line, loss, (double)place_in(on->values, value) + offset, err);
    else
        curve_add(line, number_of(value) == 0 ? on->zero : number_of(value), loss, err);
}

static void add_trials(const option_chart *on, const run_view *run, const char *name, error *err)
{
    curve *lengths[LENGTHS];
    for (size_t k = LENGTHS; k-- > 0;)
        lengths[k] = chart_add(on->plot, MARK_POINTS, (int)k, json_string(length_names[k]), err);
    curve *beyond = chart_add(on->plot, on->named ? MARK_POINTS : MARK_ABOVE, COLOUR_GREY,
                              json_string("off the chart or diverged"), err);
    curve *best = chart_add(on->plot, MARK_SPOT, COLOUR_BLACK, json_string("best"), err);
    for (size_t i = 0; i < run->trials.count; i++) {
        const double *trial = series_row(&run->trials, i);
        json_t *value = variation_value(run->summary, trial[TRIAL_COMBINATION], name);
        if (!value || trial[TRIAL_INVALID] > 0)
            continue;
        add_point(on, trial[TRIAL_LOSS] < on->ceiling ? lengths[length_of(trial)] : beyond, value, trial,
                  err);
        if (trial[TRIAL_LOSS_RANK] == 1)
            add_point(on, best, value, trial, err);
    }
}

/* A little above the highest loss that is worth showing. */
static double ceiling_of(const plot_request *request, const run_view *run)
{
    double useful =
        request->options->has.y_range || request->options->has.x_range ? 0 : useful_ceiling(&run->trials);
    double lowest = INFINITY, highest = -INFINITY;
    for (size_t i = 0; i < run->trials.count; i++) {
        double loss = series_row(&run->trials, i)[TRIAL_LOSS];
        lowest = fmin(lowest, loss);
        highest = useful > 0 && loss > useful ? highest : fmax(highest, loss);
    }
    return highest + 0.1 * (highest > lowest ? highest - lowest : fmax(fabs(highest), 1e-30));
}

static void add_option(const plot_request *request, const run_view *run, const char *name, figure *out,
                       error *err)
{
    option_chart on = {.values = values_of(run, name), .ceiling = ceiling_of(request, run)};
    on.named = !are_numbers(on.values);
    on.zero = on.named ? 0 : place_of_zero(on.values);
    char title[96];
    snprintf(title, sizeof title, "Validation loss by %s", name);
    json_t *loss = json_string(loss_label(request));
    json_t *option = on.zero > 0 ? printable("%s (0 is at the far left)", name) : printable("%s", name);
    on.plot = figure_add(out, legend_entry(request, run, title), on.named ? loss : option,
                         on.named ? option : loss, err);
    if (on.plot) {
        bool from_zero = !on.named && number_of(json_array_get(on.values, 0)) <= 0 && on.zero == 0;
        on.plot->x.scale = from_zero ? SCALE_LINEAR : SCALE_BY_VALUES;
        on.plot->y.scale = on.named ? SCALE_LINEAR : SCALE_BY_VALUES;
        on.plot->bar_names = on.named ? json_array() : NULL;
        for (size_t i = 0; on.named && i < json_array_size(on.values); i++)
            json_array_append_new(on.plot->bar_names, value_wording(json_array_get(on.values, i)));
        add_trials(&on, run, name, err);
    }
    json_decref(on.values);
}

void chart_options(const plot_request *request, figure *out, error *err)
{
    const char *name = NULL;
    for (const run_view *run = request->runs; run < request->runs + request->count; run++)
        for (size_t k = 0; (name = variation_name(run->summary, k)) && !failed(err); k++)
            add_option(request, run, name, out, err);
}
