/* One solve: the method that the options name, its verdict, and its record. */
#include "solve/solve.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kernel/exchange.h"
#include "runfile/archive.h"
#include "solve/methods.h"
#include "solve/recorder.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LISTED_UNKNOWNS = 20 };

typedef struct solve_method {
    const char *name;
    void (*run)(solver *s, error *err);
    bool by_rows;    /* it takes sampling, relaxation and block */
    bool has_center; /* it takes alpha, tau and transport, and rank 0 takes no steps */
} solve_method;

static const solve_method solve_methods[] = {
    {.name = "auto", .run = solve_automatically},
    {.name = "lsqr", .run = solve_by_lsqr},
    {.name = "kaczmarz", .run = solve_by_kaczmarz, .by_rows = true},
    {.name = "averaged", .run = solve_by_averaging, .by_rows = true},
    {.name = "elastic", .run = solve_by_elastic, .by_rows = true, .has_center = true},
};

static const struct {
    const char *status, *reason;
} shortfalls[] = {
    [ENDING_SETTLED] = {"failed", "float64 cannot give that many digits for this system"},
    [ENDING_STALLED] = {"failed", "progress stalled"},
    [ENDING_OUT_OF_STEPS] = {"failed", "the steps ran out"},
    [ENDING_OUT_OF_TIME] = {"stopped", "the time ran out"},
    [ENDING_SIGNALLED] = {"stopped", "stopped by a signal"},
};

static const solve_method *choose_method(settings *s, error *err)
{
    const solve_method *method = solve_methods;
    for (size_t i = 0; i < COUNT_OF(solve_methods); i++)
        if (strcmp(solve_methods[i].name, s->solve_method) == 0)
            method = &solve_methods[i];
    if (!method->by_rows && (s->has.sampling || s->has.relaxation || s->has.block))
        fail(err, EASGD_ERR_INPUT,
             "sampling, relaxation and block need --method kaczmarz, averaged or elastic");
    if (!method->has_center && (s->has.alpha || s->has.tau || s->has.transport))
        fail(err, EASGD_ERR_INPUT, "alpha, tau and transport need --method elastic");
    if (s->has.alpha && s->alpha >= 1)
        fail(err, EASGD_ERR_INPUT, "alpha is %g, but an elastic exchange is stable only below 1", s->alpha);
    if (method->by_rows) {
        CHOOSE_TEXT(s, sampling, "norm");
        CHOOSE(s, relaxation, 1);
        CHOOSE(s, block, 1);
    }
    return method;
}

/* Collective. Recomputes the residual of x unless it is known, and ends the trace with it. */
static void observe_solution(solver *s, double *scratch)
{
    if (agreed(s->system->world, isnan(s->estimate.residual_norm)))
        s->estimate.residual_norm = system_gradient(s->system, s->x, solver_is_small(s), NULL, scratch).data;
    solver_observe(s, s->x, s->estimate.residual_norm);
}

static void observe_start(solver *s, const solve_input *input, double *scratch)
{
    const row_block *data = &s->system->parts[PART_DATA];
    if (input->start) {
        memcpy(s->x, input->start, s->system->n * sizeof *s->x);
    } else {
        double squares = data->count > 0 ? squared_distance(ELEMENT_F64, data->count, data->labels, NULL) : 0;
        comm_reduce(s->system->world, REDUCE_SUM, ELEMENT_F64, &squares, 1);
        s->estimate.residual_norm = sqrt(squares);
    }
    observe_solution(s, scratch);
}

/* A method may have set the starting guess aside, and been stopped before it caught up. */
static void keep_start_if_better(solver *s, const double *start, double *scratch)
{
    double then = system_gradient(s->system, start, false, NULL, scratch).whole;
    double now = system_gradient(s->system, s->x, false, NULL, scratch).whole;
    if (agreed(s->system->world, then < now)) {
        solver_forget(s);
        memcpy(s->x, start, s->system->n * sizeof *start);
    }
}

/* By default any digits that float64 allows will do, but some must be left. Where b is orthogonal to A's
 * columns, x is zero but for rounding, and has none to lose. */
static bool has_converged(const solver *s, double *scratch)
{
    const linear_system *system = s->system;
    double estimate = s->estimate.error + s->estimate.floor;
    if (s->end != ENDING_SETTLED)
        return false;
    if (agreed(system->world, estimate <= (s->options->has.tol ? s->tolerance : 0.1)))
        return true;
    system_column_norms(system, scratch);
    double fitted = vector_norm(system->n, scratch) * vector_norm(system->n, s->x);
    return agreed(system->world, fitted <= 1e-10 * s->estimate.residual_norm);
}

static json_t *figure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

static json_t *summarise(const solver *s, const record *log, bool converged, double seconds)
{
    const accuracy_estimate *estimate = &s->estimate;
    size_t n = s->system->n;
    json_t *summary = json_pack(
        "{s:s, s:s, s:b, s:s, s:s, s:I, s:I, s:o, s:o, s:o, s:o, s:o, s:f, s:I, s:f, s:i, s:f}", "status",
        converged ? "finished" : shortfalls[s->end].status, "reason",
        converged ? "converged" : shortfalls[s->end].reason, "converged", converged, "method",
        s->options->solve_method, "methods_used", s->methods, "rows", (json_int_t)s->system->rows, "columns",
        (json_int_t)n, "rank", isnan(estimate->rank) ? json_null() : json_integer((json_int_t)estimate->rank),
        "residual_norm", figure(ldexp(estimate->residual_norm, log->input->b_exponent)), "solution_norm",
        figure(vector_norm(n, log->x)), "condition_estimate", figure(estimate->condition), "estimated_error",
        figure(estimate->error + estimate->floor), "tolerance", s->tolerance, "steps", (json_int_t)s->steps,
        "epochs", (double)s->samples / (double)s->system->rows, "ranks", s->system->world->size,
        "solve_seconds", seconds);
    if (s->options->intercept)
        json_object_set_new(summary, "intercept", figure(log->x[n - 1]));
    static const char *const from_engine[] = {"workers", "alpha", "tau"};
    for (size_t i = 0; s->engine_summary && i < COUNT_OF(from_engine); i++)
        json_object_set(summary, from_engine[i], json_object_get(s->engine_summary, from_engine[i]));
    return summary;
}

static void list_solution(const record *log, size_t n, json_t *result)
{
    json_t *values = json_array();
    for (size_t j = 0; j < n; j++)
        json_array_append_new(values, figure(log->x[j]));
    json_object_set_new(result, "solution", values);
    json_object_set(result, "names", log->names);
}

static void explain_shortfall(const solver *s, const solve_method *method, const record *log, error *err)
{
    char estimate[64] = "";
    if (isfinite(s->estimate.error + s->estimate.floor))
        (void)snprintf(estimate, sizeof estimate, " at an estimated error of %.2g",
                       s->estimate.error + s->estimate.floor);
    const char *advice = archive_recognise(s->options->out)
                             ? "; --start with that file and --force goes on from it"
                             : "; --start with that file and another --out goes on from it";
    if (s->end == ENDING_SETTLED)
        advice = "";
    if (s->end == ENDING_STALLED)
        advice = method->by_rows ? "; the default method also solves noisy and ill-conditioned systems" : "";
    easgd_status status = s->end == ENDING_SIGNALLED ? EASGD_STOPPED : EASGD_ERR_DIVERGED;
    if (log->kept_old)
        fail(err, status, "not converged: %s, with nothing gained", shortfalls[s->end].reason);
    fail(err, status, "not converged%s: %s. The best x is in %s%s", estimate, shortfalls[s->end].reason,
         s->options->out, advice);
}

static void conclude(solver *s, const solve_method *method, record *log, json_t **result, error *err)
{
    size_t n = s->system->n;
    if (log->input->start && !method->by_rows && s->end != ENDING_SETTLED)
        keep_start_if_better(s, log->input->start, log->x);
    /* The trace of a row method is the path that it took, and its best x need not be at the end. */
    if (!method->by_rows || agreed(s->system->world, isnan(s->estimate.residual_norm)))
        observe_solution(s, log->x);
    bool converged = has_converged(s, log->x);
    double seconds = clock_seconds() - s->began;
    if (s->system->world->rank != 0)
        return;
    solve_input_to_user_units(log->input, s->x, log->x);
    bool underflowed = vector_norm(n, log->x) < 1e-300 && vector_norm(n, s->x) > 0;
    if (!all_finite(ELEMENT_F64, n, log->x) || !isfinite(s->estimate.residual_norm) || underflowed) {
        fail(err, EASGD_ERR_INPUT, "the solution lies outside the range of float64; rescale A or b");
        return;
    }
    json_t *summary = summarise(s, log, converged, seconds);
    if (record_finish(log, s, summary, err) != EASGD_OK) {
        json_decref(summary);
        return;
    }
    *result = summary;
    if (log->kept_old)
        json_object_set_new(summary, "kept_old_output", json_true());
    if (n <= MOST_LISTED_UNKNOWNS)
        list_solution(log, n, summary);
    if (!converged)
        explain_shortfall(s, method, log, err);
}

static void solve_input_by(const comm *world, const solve_method *method, solve_input *input, record *log,
                           const logger *logs, json_t **result, error *err)
{
    const settings *options = log->options;
    double began = clock_seconds();
    if (solve_input_prepare(world, options, method->has_center, input, err) != EASGD_OK)
        return;
    if (options->trace_parameters && input->system.n > MOST_TRACED_UNKNOWNS) {
        fail(err, EASGD_ERR_INPUT, "trace-parameters records up to %d unknowns, but there are %zu",
             MOST_TRACED_UNKNOWNS, input->system.n);
        return;
    }
    solver s;
    stop_begin_work();
    solver_create(&input->system, options, &s, err);
    s.began = began;
    s.logs = logs;
    s.observe = world->rank == 0 ? record_observe : NULL;
    s.observer = log;
    if (record_start(log, input, err) == EASGD_OK) {
        observe_start(&s, input, log->x);
        solver_forget(&s);
        method->run(&s, err);
    }
    if (!failed(err))
        conclude(&s, method, log, result, err);
    solver_free(&s);
}

easgd_status solve_files(const comm *world, const text_list *paths, settings *options, const logger *logs,
                         json_t **result, error *err)
{
    const solve_method *method = choose_method(options, err);
    record log = {.options = options};
    solve_input input = {0};
    if (!failed(err) && world->rank == 0)
        record_open(options, &log, err);
    if (comm_agree(world, err) == EASGD_OK &&
        solve_input_read(world, paths, options, logs, &input, err) == EASGD_OK)
        solve_input_by(world, method, &input, &log, logs, result, err);
    record_close(&log, logs);
    solve_input_free(&input);
    return comm_agree(world, err);
}
