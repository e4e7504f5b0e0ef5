/* What is shown and drawn of a solve: its coefficients, its x as an image, and its choice of a ridge. */
#include "report/solution.h"

#include "base/memory.h"
#include "report/kinds.h"
#include "report/wording.h"
#include <math.h>

enum { MOST_LISTED_ENTRIES = 10000, MOST_LISTED_WITHOUT_ERRORS = 20, MOST_IMAGES_OF_A_RUN = 6 };

typedef struct stored_solution {
    double *x; /* n x sides; NULL if there is none */
    size_t n, sides;
    json_t *data_schema;
} stored_solution;

static stored_solution solution_load(const run_view *run, error *err)
{
    stored_solution out = {0};
    shape extent = {0};
    if (!run->file || !archive_has(run->file, "/solution"))
        return out;
    out.x = archive_get_array(run->file, "/solution", ELEMENT_F64, &extent, err);
    out.n = out.x && extent.rank > 0 ? extent.sizes[0] : 0;
    out.sides = extent.rank == 2 ? extent.sizes[1] : 1;
    char *text =
        archive_has(run->file, "/model/schema") ? archive_get_text(run->file, "/model/schema", err) : NULL;
    out.data_schema = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return out;
}

static void solution_free(stored_solution *solution)
{
    free(solution->x);
    json_decref(solution->data_schema);
}

static json_t *side_name(const stored_solution *solution, size_t side)
{
    const char *name =
        json_string_value(json_array_get(json_object_get(solution->data_schema, "target_names"), side));
    return name ? printable("%s", name) : printable("y%zu", side + 1);
}

static json_t *list_entries(const stored_solution *solution, json_t *names, const double *errors)
{
    json_t *list = json_array();
    for (size_t side = 0; side < solution->sides; side++)
        for (size_t j = 0; j < solution->n; j++) {
            size_t at = j * solution->sides + side;
            json_t *entry = json_pack(
                "{s:o*, s:o, s:o?}", "target", solution->sides > 1 ? side_name(solution, side) : NULL, "name",
                value_wording(json_array_get(names, j)), "coefficient", json_real(solution->x[at]));
            if (errors)
                json_object_set_new(entry, "standard_error",
                                    isfinite(errors[at]) ? json_real(errors[at]) : json_null());
            json_array_append_new(list, entry);
        }
    return list;
}

json_t *solution_coefficients(const run_view *run)
{
    if (!run->file || !archive_has(run->file, "/solution"))
        return NULL;
    error ignored = {0}; /* the rest of the summary is still worth showing */
    json_t *model = archive_get_attributes(run->file, "/model", &ignored), *list = NULL;
    json_t *names = json_object_get(model, "parameter_names");
    stored_solution solution = names ? solution_load(run, &ignored) : (stored_solution){0};
    shape extent = {0};
    double *errors = solution.x && archive_has(run->file, "/standard_errors")
                         ? archive_get_array(run->file, "/standard_errors", ELEMENT_F64, &extent, &ignored)
                         : NULL;
    size_t count = solution.n * solution.sides;
    bool fitting =
        errors && extent.rank > 0 && extent.sizes[0] * (extent.rank == 2 ? extent.sizes[1] : 1) == count;
    if (solution.x && count <= (fitting ? MOST_LISTED_ENTRIES : MOST_LISTED_WITHOUT_ERRORS))
        list = list_entries(&solution, names, fitting ? errors : NULL);
    free(errors);
    solution_free(&solution);
    json_decref(model);
    return list;
}

/* By the option, or else as the rows of A had it, or else as a square. An intercept is no pixel. */
static bool find_image_shape(const plot_request *request, const run_view *run,
                             const stored_solution *solution, size_t sizes[2], error *err)
{
    const count_list *given = &request->options->plot_shape;
    json_t *axes = json_object_get(solution->data_schema, "axes");
    size_t pixels =
        solution->n - (solution->n > 0 && json_is_true(json_object_get(run->settings, "intercept")));
    for (size_t k = 0; k < 2; k++)
        sizes[k] = given->count == 2            ? (size_t)given->items[k]
                   : json_array_size(axes) == 2 ? (size_t)json_integer_value(json_array_get(axes, k))
                                                : (size_t)sqrt((double)pixels);
    if (given->count > 0 && given->count != 2)
        fail(err, EASGD_ERR_INPUT, "--shape takes a height and a width, such as 64,48");
    else if (sizes[0] == 0 || sizes[0] > pixels || sizes[1] > pixels || sizes[0] * sizes[1] != pixels)
        fail(err, EASGD_ERR_INPUT,
             "the x of %s has %zu entries, which is %s; give its height and width with --shape H,W",
             run->path, pixels, given->count ? "not the size given" : "no square");
    return !failed(err);
}

static void add_image(const stored_solution *solution, size_t side, const size_t sizes[2], json_t *title,
                      figure *out, error *err)
{
    chart *plot = figure_add(out, title, json_string("column"), json_string("row"), err);
    double *pixels = plot ? allocate(sizes[0] * sizes[1], sizeof *pixels, err) : NULL;
    if (!pixels)
        return;
    for (size_t j = 0; j < sizes[0] * sizes[1]; j++)
        pixels[j] =
            isfinite(solution->x[j * solution->sides + side]) ? solution->x[j * solution->sides + side] : 0;
    plot->picture = (raster){.height = sizes[0], .width = sizes[1], .pixels = pixels};
}

void chart_image(const plot_request *request, figure *out, error *err)
{
    for (const run_view *run = request->runs; run < request->runs + request->count && !failed(err); run++) {
        stored_solution solution = solution_load(run, err);
        size_t sizes[2];
        bool shaped = solution.x && find_image_shape(request, run, &solution, sizes, err);
        for (size_t side = 0; shaped && side < MIN(solution.sides, MOST_IMAGES_OF_A_RUN); side++) {
            json_t *name = side_name(&solution, side);
            add_image(&solution, side, sizes,
                      solution.sides > 1 ? legend_entry(request, run, json_string_value(name))
                                         : printable("%s", run->label),
                      out, err);
            json_decref(name);
        }
        solution_free(&solution);
    }
}

void chart_ridge(const plot_request *request, figure *out, error *err)
{
    chart *plot = figure_add(out, json_string("Choice of the ridge"), json_string("l2"),
                             json_string("cross-validation score"), err);
    if (!plot)
        return;
    plot->x.scale = SCALE_LOG;
    plot->y.scale = SCALE_BY_VALUES;
    for (size_t r = 0; r < request->count; r++) {
        const run_view *run = &request->runs[r];
        curve *line = chart_add(plot, MARK_LINE, (int)r, printable("%s", run->label), err);
        curve *spot = chart_add(plot, MARK_SPOT, (int)r, legend_entry(request, run, "chosen"), err);
        for (size_t i = run->ridges.count; i-- > 0;) {
            const double *row = series_row(&run->ridges, i);
            curve_add(line, row[RIDGE_L2], row[RIDGE_SCORE], err);
            if (row[RIDGE_L2] == member_number(run->settings, "l2"))
                curve_add(spot, row[RIDGE_L2], row[RIDGE_SCORE], err);
        }
    }
}
