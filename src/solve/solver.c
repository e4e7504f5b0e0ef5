/* The state that the methods share, and the rules for stopping. */
#include "solve/solver.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "runfile/trace_columns.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const stop_reason solve_converged = {.name = "converged", .status = "finished"};
const stop_reason solve_settled = {.name = "float64 cannot give that many digits for this system",
                                   .status = "failed"};
const stop_reason solve_stalled = {.name = "progress stalled", .status = "failed"};
const stop_reason solve_out_of_steps = {.name = "the steps ran out", .status = "failed"};
const stop_reason solve_out_of_time = {.name = "the time ran out", .status = "stopped"};
const stop_reason solve_signalled = {.name = "stopped by a signal", .status = "stopped"};
const stop_reason solve_took_steps = {.name = "took the steps asked for", .status = "finished"};
const stop_reason solve_reached_residual = {.name = "reached the residual asked for", .status = "finished"};

void box_project(const box *bounds, double *x)
{
    for (size_t j = 0; j < bounds->count; j++)
        x[j] = box_clip(bounds, j, x[j]);
}

easgd_status solver_create(const linear_system *system, const solve_config *config, solver *out, error *err)
{
    *out = (solver){.system = system,
                    .config = config,
                    .tolerance = config->tolerance,
                    .deadline = clock_seconds() + config->max_time,
                    .step_limit = config->step_limit,
                    .x = allocate(system->n, sizeof(double), err),
                    .workers = worker_series(),
                    .stop_residual = NAN,
                    .estimate = UNKNOWN_ACCURACY};
    return err->status;
}

easgd_status solver_create_inner(const solver *outer, const linear_system *system, solver *out, error *err)
{
    solver_create(system, outer->config, out, err);
    out->logs = outer->logs;
    out->tolerance = outer->tolerance;
    out->deadline = outer->deadline;
    out->step_limit = INT64_MAX;
    return comm_agree(system->world, err);
}

void solver_free(solver *s)
{
    free(s->x);
    factor_free(&s->kept.f);
    series_free(&s->workers);
}

void solver_use(solver *s, const char *method)
{
    size_t length = strlen(s->methods);
    char listed[METHODS_TEXT_SIZE + 4], item[METHODS_TEXT_SIZE];
    (void)snprintf(listed, sizeof listed, ", %s,", s->methods);
    (void)snprintf(item, sizeof item, ", %s,", method);
    if (!strstr(listed, item))
        (void)snprintf(s->methods + length, sizeof s->methods - length, "%s%s", length ? ", " : "", method);
}

void solver_observe_at(const solver *s, const double *point, double residual_norm, double when)
{
    if (s->observe)
        s->observe(s->observer, s, point, residual_norm, when);
}

void solver_observe(const solver *s, const double *point, double residual_norm)
{
    solver_observe_at(s, point, residual_norm, clock_seconds());
}

void solver_count_pass(solver *s)
{
    s->steps++;
    s->samples += (int64_t)s->system->rows;
}

void solver_forget(solver *s) { s->estimate.residual_norm = s->estimate.error = s->estimate.floor = NAN; }

bool solver_interrupted(const solver *s) { return stop_requested() || clock_seconds() > s->deadline; }

bool solver_may_continue(solver *s)
{
    if (s->stop)
        return false;
    static const stop_reason *const by_urgency[] = {NULL, &solve_out_of_steps, &solve_out_of_time,
                                                    &solve_signalled};
    int32_t urgency = stop_requested() ? 3 : solver_interrupted(s) ? 2 : s->steps >= s->step_limit;
    comm_reduce(s->system->world, REDUCE_MAX, ELEMENT_I32, &urgency, 1);
    s->stop = by_urgency[urgency];
    return !s->stop;
}

bool solver_reached_residual(solver *s, double residual_norm)
{
    if (!isnan(s->stop_residual) && agreed(s->system->world, residual_norm <= s->stop_residual))
        s->stop = &solve_reached_residual;
    return s->stop == &solve_reached_residual;
}

void solver_keep_better(solver *s, const double *earlier, double *scratch)
{
    double then = system_gradient(s->system, earlier, false, NULL, scratch).whole;
    double now = system_gradient(s->system, s->x, false, NULL, scratch).whole;
    if (agreed(s->system->world, !(now <= then))) {
        solver_forget(s);
        memcpy(s->x, earlier, s->system->n * sizeof *earlier);
    }
}

void solver_keep_factor(solver *s, factor *f, factor_role role)
{
    if (s->stop == &solve_settled && role != KEPT_NOTHING) {
        factor_free(&s->kept.f);
        s->kept.f = *f;
        s->kept.role = role;
        *f = (factor){0};
    }
    factor_free(f);
}

bool solver_is_small(const solver *s) { return s->system->entries + (double)s->system->n < 2e5; }

double relative(double part, double whole) { return part == 0 ? 0 : part / whole; }

double rounding_floor(const factor *f, const conditioning *norms, const double *x, double residual_norm)
{
    double in_rows =
        norms->scaled_largest * factor_unscaled_norm(f, x) + norms->scaled_inverse * residual_norm;
    return DBL_EPSILON * norms->inverse * (relative(in_rows, vector_norm(f->n, x)) + norms->null_weight) +
           LEAST_FLOOR;
}

bool solver_is_close(const solver *s)
{
    double allowed = s->tolerance - s->estimate.floor;
    return s->estimate.error <= MAX(allowed, 8 * s->estimate.floor);
}
