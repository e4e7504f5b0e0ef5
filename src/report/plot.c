/* Chooses the charts that the options ask for, and draws them where they ask. */
#include "report/plot.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "report/axis.h"
#include "report/gnuplot.h"
#include "report/kinds.h"
#include "report/page.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>
#include <strings.h>

/* When a kind is drawn without being named. */
typedef enum prominence { ONLY_BY_NAME, IN_FILES, ALWAYS } prominence;

static const struct {
    const char *name;
    chart_maker *make;
    prominence shown;
    const char *needs;
} kinds[] = {
    {"loss", chart_loss, ALWAYS, "a run that has evaluated its center"},
    {"accuracy", chart_accuracy, ALWAYS, "a classifier trained with --validate or --holdout"},
    {"predicted", chart_predicted, IN_FILES, "a finished run of train whose targets are numbers"},
    {"calibration", chart_calibration, IN_FILES, "a finished run of train whose labels are classes"},
    {"workers", chart_worker_loss, IN_FILES, "a run whose workers have reported"},
    {"distance", chart_distance, IN_FILES, "a run with several workers"},
    {"time", chart_time, IN_FILES, "a run whose workers have reported"},
    {"links", chart_links, IN_FILES, "a run across hosts, with transport tree"},
    {"lost", chart_presence, IN_FILES, "a run that lost a worker"},
    {"parameters", chart_parameters, IN_FILES, "a run made with --trace-parameters"},
    {"path", chart_path, IN_FILES, "two parameters of a run made with --trace-parameters"},
    {"ridge", chart_ridge, ALWAYS, "a solve with --l2 auto"},
    {"image", chart_image, ONLY_BY_NAME, "the run of a solve"},
    {"rates", chart_rates, ALWAYS, "the file of a search of learning rates"},
    {"options", chart_options, ALWAYS, "the file of a search with --vary"},
    {"trials", chart_trials, IN_FILES, "the file of a search"},
    {"sweep", chart_sweep, ONLY_BY_NAME, "runs that did not diverge"},
    {"spread", chart_spread, ONLY_BY_NAME, "runs with several workers"},
};

static const progress_axis progress_axes[] = {
    {"epochs", "epochs (passes over the data)", CENTER_EPOCH, CURVE_EPOCH},
    {"steps", "steps (all workers)", CENTER_STEPS, CURVE_STEPS},
    {"time", "time (s)", CENTER_SECONDS, CURVE_SECONDS},
    {"samples", "samples (rows used)", CENTER_SAMPLES, CURVE_SAMPLES},
};

static const struct {
    const char *ending;
    medium kind;
    bool page;
} formats[] = {
    {".svg", MEDIUM_SVG, false}, {".png", MEDIUM_PNG, false},  {".pdf", MEDIUM_PDF, false},
    {".html", MEDIUM_SVG, true}, {".txt", MEDIUM_TEXT, false},
};

/* The first run with a trace that lacks this measure of progress, or NULL. */
static const run_view *run_without(const plot_request *request, const progress_axis *measure)
{
    for (const run_view *run = request->runs; run < request->runs + request->count; run++)
        if (run->center.count > 0 && !column_present(&run->center, measure->center_column))
            return run;
    return NULL;
}

static easgd_status choose_axis(plot_request *request, error *err)
{
    const settings *s = request->options;
    for (const progress_axis *a = progress_axes; a < progress_axes + COUNT_OF(progress_axes); a++) {
        if (s->has.against && strcmp(s->against, a->name) != 0)
            continue;
        const run_view *lacking = run_without(request, a);
        request->against = a;
        if (!lacking)
            return EASGD_OK;
        if (s->has.against)
            return fail(err, EASGD_ERR_INPUT, "%s does not count %s; try --against steps", lacking->path,
                        a->name);
    }
    return fail(err, EASGD_ERR_INPUT, "these runs have no measure of progress in common");
}

/* Whether the kind had anything to draw. */
static bool add_kind(const plot_request *request, size_t k, figure *out, error *err)
{
    size_t before = out->count;
    kinds[k].make(request, out, err);
    figure_prune(out);
    return out->count > before;
}

static void add_usual(const plot_request *request, prominence least, figure *out, error *err)
{
    for (size_t k = 0; k < COUNT_OF(kinds) && !failed(err); k++)
        if (kinds[k].shown >= least)
            add_kind(request, k, out, err);
}

static void add_named(const plot_request *request, const char *name, size_t length, figure *out, error *err)
{
    char known[256] = "all";
    if (length == strlen("all") && strncmp(name, "all", length) == 0) {
        add_usual(request, IN_FILES, out, err);
        return;
    }
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        if (strlen(kinds[k].name) == length && strncmp(name, kinds[k].name, length) == 0) {
            size_t notes = json_array_size(out->notes);
            bool drawn = add_kind(request, k, out, err);
            const char *note = json_string_value(json_array_get(out->notes, notes));
            if (!drawn)
                fail(err, EASGD_ERR_INPUT, "nothing to draw for --kind %s: it needs %s%s%s", kinds[k].name,
                     kinds[k].needs, note ? ". " : "", note ? note : "");
            return;
        }
        snprintf(known + strlen(known), sizeof known - strlen(known), ", %s", kinds[k].name);
    }
    fail(err, EASGD_ERR_INPUT, "--kind: '%.*s' is not one of %s", (int)length, name, known);
}

static void add_charts(const plot_request *request, figure *out, error *err)
{
    const text_list *lists = &request->options->kind;
    if (lists->count == 0)
        add_usual(request, request->options->has.out ? IN_FILES : ALWAYS, out, err);
    for (size_t i = 0; i < lists->count; i++) {
        const char *name = lists->items[i];
        for (name += strspn(name, ", "); *name && !failed(err); name += strspn(name, ", ")) {
            size_t length = strcspn(name, ", ");
            add_named(request, name, length, out, err);
            name += length;
        }
    }
}

/* Applies the user's scale and range, each of which may be "". */
static void override_axis(axis *along, char name, const char *scale, const char *range, error *err)
{
    if (*scale)
        along->scale = strcmp(scale, "log") == 0 ? SCALE_LOG : SCALE_LINEAR;
    if (!*range)
        return;
    along->low = along->high = NAN;
    along->ceiling = 0;
    if (!interval_parse(range, &along->low, &along->high) || along->low >= along->high ||
        fabs(along->low) > 1e200 || fabs(along->high) > 1e200)
        fail(err, EASGD_ERR_INPUT, "--%c-range: '%s' is not LOW:HIGH with LOW below HIGH", name, range);
    else if (strcmp(scale, "log") == 0 && (along->low <= 0 || along->high <= 0))
        fail(err, EASGD_ERR_INPUT, "--%c-range: a log scale needs ends above 0, not '%s'", name, range);
}

static void fit_charts(const settings *s, figure *all, error *err)
{
    for (size_t i = 0; i < all->count && !failed(err); i++) {
        chart *plot = all->charts[i];
        if (!plot->bar_names && !plot->picture.pixels) {
            override_axis(&plot->x, 'x', s->has.x_scale ? s->x_scale : "", s->has.x_range ? s->x_range : "",
                          err);
            override_axis(&plot->y, 'y', s->has.y_scale ? s->y_scale : "", s->has.y_range ? s->y_range : "",
                          err);
        }
        chart_fit_axes(plot);
    }
}

static easgd_status choose_size(const settings *s, int terminal_columns, bool page, canvas *on, error *err)
{
    bool text = on->kind == MEDIUM_TEXT;
    /* A page scales its charts to the window, and the letters of smaller ones stay legible on a phone. */
    on->width = page                   ? 540
                : !text                ? 640
                : terminal_columns > 0 ? MAX(40, MIN(terminal_columns - 1, 120))
                                       : 79;
    on->height = text ? 21 : 400;
    if (!s->has.plot_size)
        return EASGD_OK;
    int least_width = text ? 40 : 320, least_height = text ? 12 : 200;
    const count_list *size = &s->plot_size;
    if (size->count != 2 || size->items[0] < least_width || size->items[1] < least_height)
        return fail(err, EASGD_ERR_INPUT, "--size takes WIDTH,HEIGHT in %s, at least %d,%d",
                    text ? "characters" : "pixels", least_width, least_height);
    on->width = (int)size->items[0];
    on->height = (int)size->items[1];
    return EASGD_OK;
}

static easgd_status choose_format(const settings *s, canvas *on, bool *page, error *err)
{
    const char *ending = strrchr(s->out, '.');
    for (size_t i = 0; ending && i < COUNT_OF(formats); i++) {
        if (strcasecmp(ending, formats[i].ending) == 0) {
            on->kind = formats[i].kind;
            *page = formats[i].page;
            return file_check_output(s->out, s->force, err);
        }
    }
    return fail(err, EASGD_ERR_INPUT, "--out %s: the name must end in .svg, .png, .pdf, .html or .txt",
                s->out);
}

/* Text is drawn on full rectangles of characters, with form feeds between them. This leaves plain lines. */
static size_t trim_lines(char *text)
{
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        bool line_end = *c == '\n' || (*c == ' ' && !c[1]);
        while (line_end && length > 0 && text[length - 1] == ' ')
            length--;
        if (*c != '\f')
            text[length++] = (char)(line_end ? '\n' : *c);
    }
    text[length] = '\0';
    return length;
}

static json_t *draw(const plot_request *request, const figure *all, const canvas *on, bool page, error *err)
{
    const settings *s = request->options;
    size_t size = 0;
    char *drawing = page ? page_write(request->runs, request->count, all, on, &size, err)
                         : gnuplot_draw(on, all->charts, all->count, &size, err);
    if (drawing && on->kind == MEDIUM_TEXT)
        size = trim_lines(drawing);
    if (drawing && s->has.out) {
        stop_hold_signals();
        file_replace(s->out, drawing, size, err);
        stop_release_signals();
    }
    json_t *result = NULL;
    if (drawing && !failed(err)) {
        json_t *titles = json_array();
        for (size_t i = 0; i < all->count; i++)
            json_array_append(titles, all->charts[i]->title);
        result =
            json_pack("{s:o, s:O*, s:o?}", "plots", titles, "notes", all->notes, s->has.out ? "out" : "text",
                      s->has.out ? printable("%s", s->out) : json_string(drawing));
    }
    free(drawing);
    return result;
}

easgd_status plot_runs(const text_list *paths, const settings *s, int terminal_columns, json_t **result,
                       error *err)
{
    canvas on = {.colour = terminal_columns > 0 && !s->has.out && !s->json && !getenv("NO_COLOR")};
    bool page = false;
    if (s->label.count > 0 && s->label.count != paths->count)
        return fail(err, EASGD_ERR_INPUT, "%zu runs, but %zu of --label: give one for each run", paths->count,
                    s->label.count);
    if ((s->has.out && choose_format(s, &on, &page, err) != EASGD_OK) ||
        choose_size(s, terminal_columns, page, &on, err) != EASGD_OK)
        return err->status;

    run_view *runs = run_views_read(paths, err);
    if (!runs)
        return err->status;
    for (size_t r = 0; r < s->label.count; r++)
        runs[r].label = s->label.items[r];
    plot_request request = {.runs = runs, .count = paths->count, .options = s};
    figure all = {0};
    json_t *title = printable("%s", s->title);
    on.title = s->has.title ? json_string_value(title) : NULL;
    if (choose_axis(&request, err) == EASGD_OK)
        add_charts(&request, &all, err);
    if (all.count == 0 && !page)
        fail(err, EASGD_ERR_INPUT, "%s holds no trace to draw yet", paths->items[0]);
    fit_charts(s, &all, err);
    if (!failed(err))
        *result = draw(&request, &all, &on, page, err);

    json_decref(title);
    figure_free(&all);
    run_views_free(runs, paths->count);
    return err->status;
}
