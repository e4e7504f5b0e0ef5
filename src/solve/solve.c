/* One solve: the method that the options name, and what it comes to. */
#include "solve/solve.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kernel/exchange.h"
#include "solve/methods.h"
#include "solve/recorder.h"
#include "solve/ridge/choice.h"
#include "solve/several.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Standard errors that were not asked for are left out if they would take more operations than this. */
#define MOST_UNASKED_OPERATIONS 3e9

static void (*const solve_by[])(solver *s, error *err) = {
    [SOLVE_AUTO] = solve_by_default,      [SOLVE_LSQR] = solve_by_default,
    [SOLVE_KACZMARZ] = solve_by_kaczmarz, [SOLVE_AVERAGED] = solve_by_averaging,
    [SOLVE_ELASTIC] = solve_by_elastic,
};

typedef struct solve_job {
    solve_input *input;
    recorder *rec;
    solver *solvers;     /* one for each right-hand side */
    double *scratch;     /* 2 n */
    double *unit_errors; /* on rank 0: the standard errors for noise of unit size, or NULL */
} solve_job;

/* Collective. Recomputes the residual of x unless it is known, and ends the trace with it. */
static void observe_solution(solver *s, double *scratch)
{
    if (agreed(s->system->world, isnan(s->estimate.residual_norm))) {
        system_select_side(s->system, s->side);
        s->estimate.residual_norm = system_gradient(s->system, s->x, solver_is_small(s), NULL, scratch).data;
    }
    solver_observe(s, s->x, s->estimate.residual_norm);
}

/* Of the side that is selected. A start that is down to the residual asked for is the answer. */
static void observe_start(solver *s, double *scratch)
{
    const row_block *data = &s->system->parts[PART_DATA];
    solver_forget(s);
    if (agreed(s->system->world, vector_norm(s->system->n, s->x) == 0)) {
        double squares = data->count > 0 ? squared_distance(ELEMENT_F64, data->count, data->labels, NULL) : 0;
        comm_reduce(s->system->world, REDUCE_SUM, ELEMENT_F64, &squares, 1);
        s->estimate.residual_norm = sqrt(squares);
    }
    observe_solution(s, scratch);
    if (!solver_reached_residual(s, s->estimate.residual_norm))
        solver_forget(s);
}

static void copy_start(const solve_input *input, const solver *s, double *out)
{
    for (size_t j = 0; j < input->system.n; j++)
        out[j] = box_clip(&s->bounds, j, input->start ? input->start[j * input->sides + s->side] : 0);
}

/* A method may have set the starting guess aside, and been stopped before it caught up. */
static void keep_start_if_better(const solve_job *job, solver *s)
{
    double *start = job->scratch + s->system->n;
    copy_start(job->input, s, start);
    system_select_side(s->system, s->side);
    solver_keep_better(s, start, job->scratch);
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

static void explain_shortfall(const solve_result *result, const solve_config *config, error *err)
{
    const stop_reason *reason = result->reason;
    const char *hint = "";
    char estimate[64] = "";
    if (isfinite(result->estimated_error))
        (void)snprintf(estimate, sizeof estimate, " at a numerical error of about %.2g",
                       result->estimated_error);
    const char *advice = archive_recognise(config->out)
                             ? "; --start with that file and --force goes on from it"
                             : "; --start with that file and another --out goes on from it";
    if (reason == &solve_settled)
        advice = "";
    if (reason == &solve_stalled)
        advice = config->by_rows ? "; the default method also solves noisy and ill-conditioned systems" : "";
    if (reason == &solve_out_of_time && !config->by_rows && config->l2 == 0 && !config->choose_l2)
        hint = ". An ill-posed system is solved sooner, and better, with --l2 auto";
    easgd_status status = reason == &solve_signalled ? EASGD_STOPPED : EASGD_ERR_DIVERGED;
    if (result->kept_old)
        fail(err, status, "not converged: %s, with nothing gained", reason->name);
    fail(err, status, "not converged%s: %s. The best x is in %s%s%s", estimate, reason->name, config->out,
         advice, hint);
}

/* Collective. Gives the solver its residual and its final stop reason. */
static void conclude_side(const solve_job *job, solver *s)
{
    if (job->input->start && !s->config->by_rows && s->stop != &solve_settled && !is_success(s->stop))
        keep_start_if_better(job, s);
    /* The trace of a row method is the path that it took, and its best x need not be at the end. */
    if (!s->config->by_rows || agreed(s->system->world, isnan(s->estimate.residual_norm)))
        observe_solution(s, job->scratch);
    if (has_converged(s, job->scratch))
        s->stop = &solve_converged;
}

static void tell_unmet_requests(const solver *s, const solve_result *result)
{
    if (s->config->standard_errors && !result->standard_errors && is_success(result->reason))
        log_note(s->logs, "there are no standard errors: %s",
                 s->kept.role == KEPT_PRECONDITIONER ? "the factor does not fit in memory"
                                                     : "they need more rows than unknowns");
    if (!isnan(s->stop_residual) && result->reason == &solve_converged)
        log_note(s->logs,
                 "the iteration did not get down to a residual of %g, so x is the least-squares solution",
                 s->config->stop_residual);
}

static void conclude(const solve_job *job, solve_result *result, error *err)
{
    solver *first = job->solvers;
    for (size_t side = 0; side < job->input->sides; side++)
        conclude_side(job, &job->solvers[side]);
    if (first->system->world->rank != 0)
        return;
    if (solve_result_make(job->solvers, job->input, job->unit_errors, result, err) != EASGD_OK ||
        recorder_finish(job->rec, result, err) != EASGD_OK)
        solve_result_free(result);
    else if (!is_success(result->reason))
        explain_shortfall(result, first->config, err);
    else
        tell_unmet_requests(first, result);
}

/* What the factor tells of how noise in b reaches x. A ridge or a bound would void it. */
static void measure_noise(solver *s)
{
    bool factored = s->kept.role == KEPT_OF_A || s->kept.role == KEPT_OF_TRANSPOSE;
    if (factored && s->system->ridge == 0 && s->system->world->rank == 0)
        s->estimate.amplification = factor_amplification(&s->kept.f);
}

/* The last use of the factor. */
static void find_unit_errors(solve_job *job, solver *s, error *err)
{
    factor *f = &s->kept.f;
    double operations = (double)f->n * (double)f->n * (double)f->leading * (f->banded ? 10 : 0.3);
    if (s->kept.role == KEPT_OF_A && s->system->ridge == 0 && s->system->world->rank == 0 &&
        !job->unit_errors && (s->config->standard_errors || operations <= MOST_UNASKED_OPERATIONS) &&
        (job->unit_errors = allocate(f->n, sizeof(double), err)))
        factor_into_standard_errors(f, job->unit_errors);
    factor_free(f);
    comm_agree(s->system->world, err);
}

/* Each side that no earlier one has settled leads in turn. */
static void solve_sides(solve_job *job, error *err)
{
    const stop_reason *interruption = NULL;
    for (solver *s = job->solvers; s < job->solvers + job->input->sides && !failed(err); s++) {
        s->stop = s->stop ? s->stop : interruption;
        if (s->stop)
            continue;
        memmove(s->methods, job->solvers->methods, sizeof s->methods);
        system_select_side(s->system, s->side);
        observe_start(s, job->scratch);
        if (!s->stop)
            solve_by[s->config->method](s, err);
        memmove(job->solvers->methods, s->methods, sizeof s->methods);
        measure_noise(s);
        if (!failed(err) && isnan(s->stop_residual))
            several_follow(s, err);
        find_unit_errors(job, s, err);
        interruption = s->stop == &solve_signalled || s->stop == &solve_out_of_time ? s->stop : NULL;
    }
}

static void create_solvers(solve_job *job, const logger *logs, double began, error *err)
{
    const solve_input *input = job->input;
    const solve_config *config = job->rec->config;
    job->solvers = allocate(input->sides, sizeof *job->solvers, err);
    job->scratch = allocate(2 * input->system.n, sizeof(double), err);
    for (size_t side = 0; side < input->sides && !failed(err); side++) {
        solver *s = &job->solvers[side];
        int exponent = solve_input_x_exponent(input, side);
        if (solver_create(&input->system, config, s, err) != EASGD_OK)
            break;
        s->began = began;
        s->logs = logs;
        s->side = side;
        s->later_sides = input->sides - 1 - side;
        s->stop_residual = ldexp(config->stop_residual, -input->b_exponents[side]);
        s->bounds = (box){ldexp(config->low, -exponent), ldexp(config->high, -exponent),
                          config->bounded ? input->system.penalised : 0};
        s->observe = input->system.world->rank == 0 ? recorder_observe : NULL;
        s->observer = job->rec;
        copy_start(input, s, s->x);
    }
}

/* Stores the choice in the settings. A method whose path matters does not start from the x of that search. */
static void choose_ridge(solve_job *job, settings *options, error *err)
{
    solve_input *input = job->input;
    if (ridge_choose(job->solvers, &input->system, &job->rec->ridges, err) != EASGD_OK)
        return;
    CHOOSE(options, l2, solve_input_l2(input, input->system.ridge));
    for (solver *s = job->solvers; s < job->solvers + input->sides; s++)
        if (s->config->by_rows || !isnan(s->stop_residual))
            copy_start(input, s, s->x);
}

static easgd_status check_tracing(const solve_config *config, const solve_input *input, error *err)
{
    if (config->trace_parameters && input->system.n > MOST_TRACED_UNKNOWNS)
        fail(err, EASGD_ERR_INPUT, "trace-parameters records up to %d unknowns, but there are %zu",
             MOST_TRACED_UNKNOWNS, input->system.n);
    if (config->trace_parameters && input->sides > 1)
        fail(err, EASGD_ERR_INPUT, "trace-parameters records one right-hand side, but there are %zu",
             input->sides);
    return err->status;
}

static void run_method(const comm *world, solve_job *job, settings *options, const logger *logs,
                       solve_result *result, error *err)
{
    const solve_config *config = job->rec->config;
    double began = clock_seconds();
    if (solve_input_prepare(world, config, job->input, err) != EASGD_OK ||
        check_tracing(config, job->input, err) != EASGD_OK)
        return;
    stop_begin_work();
    create_solvers(job, logs, began, err);
    if (comm_agree(world, err) == EASGD_OK && config->choose_l2)
        choose_ridge(job, options, err);
    if (!failed(err) && recorder_start(job->rec, job->input, job->solvers, err) == EASGD_OK)
        solve_sides(job, err);
    if (!failed(err))
        conclude(job, result, err);
    for (size_t side = 0; job->solvers && side < job->input->sides; side++)
        solver_free(&job->solvers[side]);
    free(job->solvers);
    free(job->scratch);
    free(job->unit_errors);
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
        run_method(world, &(solve_job){.input = &input, .rec = &rec}, s, logs, result, err);
    recorder_close(&rec, logs);
    solve_input_free(&input);
    return comm_agree(world, err);
}
