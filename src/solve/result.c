/* A solve's result, and that as JSON. */
#include "solve/result.h"

#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "kernel/exchange.h"
#include <math.h>
#include <string.h>

enum { MOST_LISTED_UNKNOWNS = 20, MOST_LISTED_SIDES = 100 };

/* From this share on, the error that noise causes is over half of what is left of x without it. */
#define MOSTLY_NOISE 0.5

bool is_success(const stop_reason *reason)
{
    return reason == &solve_converged || reason == &solve_took_steps || reason == &solve_reached_residual;
}

static int severity(const stop_reason *reason)
{
    return reason == &solve_signalled ? 3 : !is_success(reason) ? 2 : reason != &solve_converged;
}

/* The deviation of the noise in a row, as the residual shows it; NaN if no rows are to spare. */
static double noise_deviation(const solver *s)
{
    bool known = !isnan(s->estimate.rank);
    double nullity = fmax(s->estimate.nullity, 0), doubt = known ? 0 : 3 * sqrt(2 * nullity);
    double spare =
        (double)s->system->observations - (known ? s->estimate.rank : (double)s->system->n - nullity);
    return spare > doubt ? s->estimate.residual_norm / sqrt(spare) : NAN;
}

static void add_side(const solver *s, const solve_input *input, const double *unit_errors, solve_result *out,
                     error *err)
{
    size_t n = out->columns, side = s->side;
    double length = vector_norm(n, s->x), estimate = s->estimate.error + s->estimate.floor,
           deviation = noise_deviation(s);
    solve_input_to_user_units(input, side, s->x, out->sides, out->x + side);
    out->residual_norms[side] = ldexp(s->estimate.residual_norm, input->b_exponents[side]);
    out->reason = severity(s->stop) > severity(out->reason) ? s->stop : out->reason;
    out->estimated_error =
        isnan(estimate) || estimate > out->estimated_error ? estimate : out->estimated_error;
    out->steps += s->steps;
    out->epochs += (double)s->samples / (double)out->rows;
    if (s->system->ridge == 0 && s->bounds.count == 0 && length > 0 &&
        (s->stop == &solve_converged || s->stop == &solve_settled))
        out->noise_share = fmax(out->noise_share, deviation * s->estimate.amplification / length);
    for (size_t j = 0; j < s->bounds.count; j++)
        out->at_bounds += box_touches(&s->bounds, j, s->x[j]);
    for (size_t j = 0; out->standard_errors && j < n; j++)
        out->standard_errors[j * out->sides + side] =
            s->stop == &solve_converged
                ? ldexp(deviation * unit_errors[j], solve_input_x_exponent(input, side))
                : NAN;
    if (!isfinite(s->estimate.residual_norm) ||
        (length > 0 && ldexp(length, solve_input_x_exponent(input, side)) < 1e-300))
        fail(err, EASGD_ERR_INPUT, "the solution lies outside the range of float64; rescale A or b");
}

easgd_status solve_result_make(const solver *solvers, const solve_input *input, const double *unit_errors,
                               solve_result *out, error *err)
{
    const solver *first = solvers;
    const solve_config *config = first->config;
    size_t n = input->system.n, sides = input->sides;
    bool has_errors = unit_errors && !isnan(noise_deviation(first));
    *out = (solve_result){.reason = &solve_converged,
                          .method = config->options->solve_method,
                          .rows = input->system.rows,
                          .columns = n,
                          .sides = sides,
                          .rank = first->estimate.rank,
                          .condition = first->estimate.condition,
                          .tolerance = config->tolerance,
                          .noise_share = NAN,
                          .chosen_l2 = config->choose_l2 && input->system.ridge > 0
                                           ? solve_input_l2(input, input->system.ridge)
                                           : NAN,
                          .at_bounds = config->bounded ? 0 : NAN,
                          .seconds = clock_seconds() - first->began,
                          .ranks = input->system.world->size,
                          .elastic = first->elastic,
                          .x = allocate(n * sides, sizeof(double), err),
                          .standard_errors = has_errors ? allocate(n * sides, sizeof(double), err) : NULL,
                          .residual_norms = allocate(sides, sizeof(double), err),
                          .intercept = config->intercept};
    memcpy(out->methods_used, first->methods, sizeof first->methods);
    for (size_t side = 0; side < sides && !failed(err); side++)
        add_side(&solvers[side], input, unit_errors, out, err);
    const text_list *side_names = &input->share.data_schema.target_names;
    for (size_t side = 0; side < side_names->count; side++)
        text_list_add(&out->side_names, side_names->items[side], err);
    if (failed(err))
        return err->status;
    out->residual_norm = vector_norm(sides, out->residual_norms);
    if (!all_finite(ELEMENT_F64, n * sides, out->x))
        fail(err, EASGD_ERR_INPUT, "the solution lies outside the range of float64; rescale A or b");
    return err->status;
}

static json_t *figure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

static json_t *figure_list(size_t count, const double *values)
{
    json_t *list = json_array();
    for (size_t k = 0; k < count; k++)
        json_array_append_new(list, figure(values[k]));
    return list;
}

/* Row j of a matrix like x: a number, or a list with one for each of several sides. */
static json_t *row_of(const solve_result *r, const double *matrix, size_t j)
{
    return r->sides == 1 ? figure(matrix[j]) : figure_list(r->sides, matrix + j * r->sides);
}

static json_t *rows_of(const solve_result *r, const double *matrix)
{
    json_t *list = json_array();
    for (size_t j = 0; j < r->columns; j++)
        json_array_append_new(list, row_of(r, matrix, j));
    return list;
}

static void add_optional_figures(const solve_result *r, json_t *summary)
{
    if (r->intercept && r->sides <= MOST_LISTED_SIDES)
        json_object_set_new(summary, "intercept", row_of(r, r->x, r->columns - 1));
    if (r->sides > 1)
        json_object_set_new(summary, "right_hand_sides", json_integer((json_int_t)r->sides));
    if (!isnan(r->chosen_l2))
        json_object_set_new(summary, "l2", figure(r->chosen_l2));
    if (!isnan(r->at_bounds))
        json_object_set_new(summary, "at_bounds", json_integer((json_int_t)r->at_bounds));
    if (!isnan(r->noise_share))
        json_object_set_new(summary, "noise_share", figure(r->noise_share));
    if (r->noise_share >= MOSTLY_NOISE)
        json_object_set_new(
            summary, "warning",
            json_sprintf("x is mostly amplified noise: errors in b the size of the residual move it by about "
                         "%.0f%% of its "
                         "length. Regularise with --l2 auto, and add --nonnegative if x cannot be negative",
                         100 * fmin(r->noise_share, 10)));
}

json_t *solve_result_summary(const solve_result *r)
{
    json_t *summary = json_pack(
        "{s:s, s:s, s:b, s:s, s:s, s:I, s:I, s:o, s:o, s:o, s:o, s:o, s:f, s:I, s:f, s:i, s:f}", "status",
        r->reason->status, "reason", r->reason->name, "converged", r->reason == &solve_converged, "method",
        r->method, "methods_used", r->methods_used, "rows", (json_int_t)r->rows, "columns",
        (json_int_t)r->columns, "rank", isnan(r->rank) ? json_null() : json_integer((json_int_t)r->rank),
        "residual_norm", figure(r->residual_norm), "solution_norm",
        figure(vector_norm(r->columns * r->sides, r->x)), "condition_estimate", figure(r->condition),
        "estimated_error", figure(r->estimated_error), "tolerance", r->tolerance, "steps",
        (json_int_t)r->steps, "epochs", r->epochs, "ranks", r->ranks, "solve_seconds", r->seconds);
    add_optional_figures(r, summary);
    if (r->elastic.workers > 0)
        json_object_update_new(
            summary, json_pack("{si so so}", "workers", r->elastic.workers, "alpha", figure(r->elastic.alpha),
                               "tau", r->elastic.tau > 0 ? json_integer(r->elastic.tau) : json_null()));
    return summary;
}

json_t *solve_result_to_json(const solve_result *r)
{
    json_t *all = r->reason ? solve_result_summary(r) : NULL;
    if (all && r->kept_old)
        json_object_set_new(all, "kept_old_output", json_true());
    if (all && r->sides > 1)
        json_object_update_new(all, json_pack("{so so}", "targets", text_list_to_json(&r->side_names),
                                              "residual_norms", figure_list(r->sides, r->residual_norms)));
    if (!all || r->columns > MOST_LISTED_UNKNOWNS)
        return all;
    json_object_update_new(
        all, json_pack("{so so}", "solution", rows_of(r, r->x), "names", text_list_to_json(&r->names)));
    if (r->standard_errors)
        json_object_set_new(all, "standard_errors", rows_of(r, r->standard_errors));
    return all;
}

void solve_result_free(solve_result *r)
{
    free(r->x);
    free(r->standard_errors);
    free(r->residual_norms);
    text_list_free(&r->side_names);
    text_list_free(&r->names);
    *r = (solve_result){0};
}
