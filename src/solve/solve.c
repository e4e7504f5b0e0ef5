/* One solve: the method that the options name, and what it comes to. */
#include "solve/solve.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kernel/exchange.h"

#include "solve/methods.h"
#include "solve/recorder.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

static void (*const solve_by[])(solver *s, error *err) = {
    [SOLVE_AUTO] = solve_automatically,   [SOLVE_LSQR] = solve_by_lsqr,
    [SOLVE_KACZMARZ] = solve_by_kaczmarz, [SOLVE_AVERAGED] = solve_by_averaging,
    [SOLVE_ELASTIC] = solve_by_elastic,
};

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
    if (s->stop != &solve_settled)
        return false;
    if (agreed(system->world, estimate <= (s->config->tolerance_given ? s->tolerance : 0.1)))
        return true;
    system_column_norms(system, scratch);
    double fitted = vector_norm(system->n, scratch) * vector_norm(system->n, s->x);
    return agreed(system->world, fitted <= 1e-10 * s->estimate.residual_norm);
}

/* On rank 0. */
static easgd_status make_result(const solver *s, const solve_input *input, bool converged, solve_result *out,
                                error *err)
{
    size_t n = s->system->n;
    *out = (solve_result){.reason = converged ? &solve_converged : s->stop,
                          .method = s->config->options->solve_method,
                          .rows = s->system->rows,
                          .columns = n,
                          .rank = s->estimate.rank,
                          .residual_norm = ldexp(s->estimate.residual_norm, input->b_exponent),
                          .condition = s->estimate.condition,
                          .estimated_error = s->estimate.error + s->estimate.floor,
                          .tolerance = s->tolerance,
                          .steps = s->steps,
                          .epochs = (double)s->samples / (double)s->system->rows,
                          .seconds = clock_seconds() - s->began,
                          .ranks = s->system->world->size,
                          .elastic = s->elastic,
                          .x = allocate(n, sizeof(double), err),
                          .intercept = s->config->intercept};
    if (failed(err))
        return err->status;
    memcpy(out->methods_used, s->methods, sizeof s->methods);
    solve_input_to_user_units(input, s->x, out->x);
    bool underflowed = vector_norm(n, out->x) < 1e-300 && vector_norm(n, s->x) > 0;
    if (!all_finite(ELEMENT_F64, n, out->x) || !isfinite(s->estimate.residual_norm) || underflowed)
        fail(err, EASGD_ERR_INPUT, "the solution lies outside the range of float64; rescale A or b");
    return err->status;
}

static void explain_shortfall(const solve_result *result, const solve_config *config, error *err)
{
    const stop_reason *reason = result->reason;
    char estimate[64] = "";
    if (isfinite(result->estimated_error))
        (void)snprintf(estimate, sizeof estimate, " at an estimated error of %.2g", result->estimated_error);
    const char *advice = archive_recognise(config->out)
                             ? "; --start with that file and --force goes on from it"
                             : "; --start with that file and another --out goes on from it";
    if (reason == &solve_settled)
        advice = "";
    if (reason == &solve_stalled)
        advice = config->by_rows ? "; the default method also solves noisy and ill-conditioned systems" : "";
    easgd_status status = reason == &solve_signalled ? EASGD_STOPPED : EASGD_ERR_DIVERGED;
    if (result->kept_old)
        fail(err, status, "not converged: %s, with nothing gained", reason->name);
    fail(err, status, "not converged%s: %s. The best x is in %s%s", estimate, reason->name, config->out,
         advice);
}

static void conclude(solver *s, recorder *rec, solve_result *result, error *err)
{
    if (rec->input->start && !s->config->by_rows && s->stop != &solve_settled)
        keep_start_if_better(s, rec->input->start, rec->x);
    /* The trace of a row method is the path that it took, and its best x need not be at the end. */
    if (!s->config->by_rows || agreed(s->system->world, isnan(s->estimate.residual_norm)))
        observe_solution(s, rec->x);
    bool converged = has_converged(s, rec->x);
    if (s->system->world->rank != 0)
        return;
    if (make_result(s, rec->input, converged, result, err) != EASGD_OK ||
        recorder_finish(rec, s, result, err) != EASGD_OK)
        solve_result_free(result);
    else if (!converged)
        explain_shortfall(result, s->config, err);
}

static void run_method(const comm *world, solve_input *input, recorder *rec, const logger *logs,
                       solve_result *result, error *err)
{
    const solve_config *config = rec->config;
    double began = clock_seconds();
    if (solve_input_prepare(world, config, input, err) != EASGD_OK)
        return;
    if (config->trace_parameters && input->system.n > MOST_TRACED_UNKNOWNS) {
        fail(err, EASGD_ERR_INPUT, "trace-parameters records up to %d unknowns, but there are %zu",
             MOST_TRACED_UNKNOWNS, input->system.n);
        return;
    }
    solver s;
    stop_begin_work();
    solver_create(&input->system, config, &s, err);
    s.began = began;
    s.logs = logs;
    s.observe = world->rank == 0 ? recorder_observe : NULL;
    s.observer = rec;
    if (recorder_start(rec, input, err) == EASGD_OK) {
        observe_start(&s, input, rec->x);
        solver_forget(&s);
        solve_by[config->method](&s, err);
    }
    if (!failed(err))
        conclude(&s, rec, result, err);
    solver_free(&s);
}

easgd_status solve_files(const comm *world, const text_list *paths, settings *s, const logger *logs,
                         solve_result *result, error *err)
{
    solve_config config;
    recorder rec = {0};
    solve_input input = {0};
    *result = (solve_result){0};
    if (solve_config_resolve(s, &config, err) == EASGD_OK &&
        recorder_open(world, &config, s, logs, &rec, err) == EASGD_OK &&
        solve_input_read(world, paths, &config, logs, &input, err) == EASGD_OK)
        run_method(world, &input, &rec, logs, result, err);
    recorder_close(&rec, logs);
    solve_input_free(&input);
    return comm_agree(world, err);
}
