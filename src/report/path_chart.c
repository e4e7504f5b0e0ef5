/* The path of two parameters over the contours of a quadratic loss. */
#include "report/kinds.h"

#include "base/memory.h"
#include "report/wording.h"
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { CONTOUR_LEVELS = 12, CONTOUR_POINTS = 240 };

/* Solves G x = m in place of m, by least squares of minimum norm since G may be singular. */
static void find_minimum(size_t n, const double *gram, double *moment, error *err)
{
    double *work = allocate(n * n + n, sizeof *work, err);
    if (!work)
        return;
    memcpy(work, gram, n * n * sizeof *work);
    lapack_int size = (lapack_int)n, rank = 0;
    if (LAPACKE_dgelsd(LAPACK_COL_MAJOR, size, size, 1, work, size, moment, size, work + n * n, 1e-15, &rank))
        for (size_t j = 0; j < n; j++)
            moment[j] = NAN;
    free(work);
}

quadratic quadratic_read(const run_view *run, error *err)
{
    quadratic loss = {0};
    size_t n = run->parameter_count;
    if (n == 0 || !archive_has(run->file, "/quadratic/gram"))
        return loss;
    shape square = {0}, vector = {0};
    loss.gram = archive_get_array(run->file, "/quadratic/gram", ELEMENT_F64, &square, err);
    loss.minimum = archive_get_array(run->file, "/quadratic/moment", ELEMENT_F64, &vector, err);
    if (!failed(err) && (square.rank != 2 || square.sizes[0] != n || square.sizes[1] != n ||
                         vector.rank != 1 || vector.sizes[0] != n))
        fail(err, EASGD_ERR_INPUT, "%s: /quadratic does not match the %zu traced parameters", run->path, n);
    if (!failed(err))
        find_minimum(n, loss.gram, loss.minimum, err);
    if (failed(err))
        quadratic_free(&loss);
    return loss;
}

void quadratic_free(quadratic *loss)
{
    free(loss->gram);
    free(loss->minimum);
    *loss = (quadratic){0};
}

/* The loss above its minimum, in the plane of two parameters, is |R (p - middle)|^2 / 2 with R = [a b; 0 c].
 */
typedef struct ellipse {
    point middle;
    double a, b, c;
} ellipse;

static ellipse ellipse_of(const quadratic *loss, size_t n, size_t i, size_t j)
{
    double floor = 1e-12 * (loss->gram[i * n + i] + loss->gram[j * n + j]);
    double a = sqrt(fmax(loss->gram[i * n + i], floor)), b = loss->gram[i * n + j] / a;
    return (ellipse){
        {loss->minimum[i], loss->minimum[j]}, a, b, sqrt(fmax(loss->gram[j * n + j] - b * b, floor))};
}

static double ellipse_radius(const ellipse *contour, point p)
{
    double x = p.x - contour->middle.x, y = p.y - contour->middle.y;
    return hypot(contour->a * x + contour->b * y, contour->c * y);
}

/* Each contour has a third of the excess loss of the one outside it. They go behind the paths. */
static void add_contours(chart *plot, const ellipse *contour, bool sliced, error *err)
{
    size_t paths = plot->count;
    double radius = 0;
    for (size_t c = 0; c < paths; c++)
        for (size_t i = 0; i < plot->curves[c]->count; i++)
            radius = fmax(radius, ellipse_radius(contour, plot->curves[c]->points[i]));
    const char *label = sliced ? "loss, the rest at the solution" : "loss contours";
    for (int level = 0; level < CONTOUR_LEVELS; level++) {
        curve *line = chart_add(plot, MARK_CONTOUR, COLOUR_GREY, level ? NULL : json_string(label), err);
        double r = radius * pow(3, 1 - level / 2.0);
        for (int k = 0; k <= CONTOUR_POINTS; k++) {
            double angle = 2 * M_PI * k / CONTOUR_POINTS, y = r * sin(angle) / contour->c;
            curve_add(line, contour->middle.x + (r * cos(angle) - contour->b * y) / contour->a,
                      contour->middle.y + y, err);
        }
        if (line) {
            memmove(plot->curves + level + 1, plot->curves + level, paths * sizeof(curve *));
            plot->curves[level] = line;
        }
    }
}

static void add_path(const plot_request *request, size_t r, chart *plot, error *err)
{
    const run_view *run = &request->runs[r];
    size_t i = chosen_parameter(request, run, 0, err), j = chosen_parameter(request, run, 1, err);
    curve *line = chart_add(plot, MARK_PATH, (int)r, printable("%s", run->label), err);
    for (size_t row = 0; row < run->center.count; row++) {
        const double *x = run->parameters + row * run->parameter_count;
        curve_add(line, x[i], x[j], err);
    }
}

void chart_path(const plot_request *request, figure *out, error *err)
{
    const run_view *first = request->runs;
    while (first < request->runs + request->count && first->parameter_count < 2)
        first++;
    if (first == request->runs + request->count || request->options->parameters.count == 1)
        return;
    size_t i = chosen_parameter(request, first, 0, err), j = chosen_parameter(request, first, 1, err);
    chart *plot = figure_add(out, json_string("Path of two parameters"),
                             json_incref(json_array_get(first->parameter_names, i)),
                             json_incref(json_array_get(first->parameter_names, j)), err);
    for (size_t r = 0; r < request->count; r++)
        if (request->runs[r].parameter_count >= 2)
            add_path(request, r, plot, err);
    quadratic loss = quadratic_read(first, err);
    if (loss.gram && !failed(err)) {
        ellipse contour = ellipse_of(&loss, first->parameter_count, i, j);
        add_contours(plot, &contour, first->parameter_count > 2, err);
        curve_add(chart_add(plot, MARK_SPOT, COLOUR_BLACK, json_string("solution"), err), contour.middle.x,
                  contour.middle.y, err);
    }
    quadratic_free(&loss);
}
