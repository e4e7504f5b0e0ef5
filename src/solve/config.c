/* Resolving a solve's options. */
#include "solve/config.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

static const char *const method_names[] = {[SOLVE_AUTO] = "auto",
                                           [SOLVE_LSQR] = "lsqr",
                                           [SOLVE_KACZMARZ] = "kaczmarz",
                                           [SOLVE_AVERAGED] = "averaged",
                                           [SOLVE_ELASTIC] = "elastic"};
static const char *const sampling_names[] = {
    [SAMPLING_NORM] = "norm", [SAMPLING_UNIFORM] = "uniform", [SAMPLING_CYCLIC] = "cyclic"};

static size_t index_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return 0;
}

static void resolve_bounds(const settings *s, solve_config *out, error *err)
{
    out->low = s->nonnegative ? 0 : -INFINITY;
    out->high = INFINITY;
    if (s->has.solve_bounds) {
        const char *text = s->solve_bounds;
        double low = -INFINITY, high = INFINITY;
        if (!interval_parse(text, &low, &high) || !(low < INFINITY && high > -INFINITY))
            fail(err, EASGD_ERR_INPUT, "bounds must be LOW:HIGH, such as 0:1, -1: or :255, not '%.60s'",
                 text);
        else if (low > high)
            fail(err, EASGD_ERR_INPUT, "the bounds %.60s are crossed: the lower one is above the upper one",
                 text);
        else if (out->low > high)
            fail(err, EASGD_ERR_INPUT,
                 "the bounds are crossed: --nonnegative keeps x at 0 or above, and --bounds below %g", high);
        out->low = fmax(out->low, low);
        out->high = high;
    }
    out->bounded = isfinite(out->low) || isfinite(out->high);
}

static void refuse_conflicts(const solve_config *config, error *err)
{
    const char *obstacle = config->by_rows                       ? "a method that goes row by row"
                           : config->bounded                     ? "bounds"
                           : config->l2 > 0 || config->choose_l2 ? "a ridge"
                           : !isnan(config->stop_residual)       ? "--stop-residual"
                                                                 : NULL;
    if (config->standard_errors && obstacle)
        fail(err, EASGD_ERR_INPUT,
             "standard errors are those of plain least squares, so there are none with %s", obstacle);
}

easgd_status solve_config_resolve(settings *s, solve_config *out, error *err)
{
    solve_method method = (solve_method)index_of(s->solve_method, method_names, COUNT_OF(method_names));
    bool by_rows = method != SOLVE_AUTO && method != SOLVE_LSQR;
    if (!by_rows && (s->has.sampling || s->has.relaxation || s->has.block))
        fail(err, EASGD_ERR_INPUT,
             "sampling, relaxation and block need --method kaczmarz, averaged or elastic");
    if (method != SOLVE_ELASTIC && (s->has.alpha || s->has.tau || s->has.transport))
        fail(err, EASGD_ERR_INPUT, "alpha, tau and transport need --method elastic");
    if (s->has.alpha && s->alpha >= 1)
        fail(err, EASGD_ERR_INPUT, "alpha is %g, but an elastic exchange is stable only below 1", s->alpha);
    if (by_rows) {
        CHOOSE_TEXT(s, sampling, "norm");
        CHOOSE(s, relaxation, 1);
        CHOOSE(s, block, 1);
    }
    *out = (solve_config){.method = method,
                          .by_rows = by_rows,
                          .sampling =
                              (row_sampling)index_of(s->sampling, sampling_names, COUNT_OF(sampling_names)),
                          .relaxation = s->relaxation,
                          .block = s->block,
                          .seed = (uint64_t)s->seed,
                          .tolerance = s->has.tol ? s->tol : 1e-10,
                          .max_time = s->has.max_time ? s->max_time : INFINITY,
                          .step_limit = s->has.steps ? s->steps : INT64_MAX,
                          .tolerance_given = s->has.tol,
                          .steps_given = s->has.steps,
                          .l2 = s->l2,
                          .choose_l2 = s->reset.l2 && !s->given.l2,
                          .stop_residual = s->has.stop_residual ? s->stop_residual : NAN,
                          .standard_errors = s->standard_errors,
                          .intercept = s->intercept,
                          .trace_parameters = s->trace_parameters,
                          .force = s->force,
                          .rhs = s->has.rhs ? s->rhs : NULL,
                          .start = s->has.start ? s->start : NULL,
                          .out = s->out,
                          .exports = &s->export,
                          .options = s};
    resolve_bounds(s, out, err);
    refuse_conflicts(out, err);
    return err->status;
}
