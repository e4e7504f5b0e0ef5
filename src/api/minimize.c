/* easgd_minimize, and what it shares with a session. */
#include "api/minimize.h"

#include "base/memory.h"
#include <string.h>

/* Nothing is known of a callback's scale, so without a rate the rule is one whose steps do not depend on it.
 */
static void choose_defaults(settings *s, int workers)
{
    CHOOSE_TEXT(s, optimizer, s->has.lr ? "sgd" : "adam");
    CHOOSE_TEXT(s, refine,
                s->has.lr || s->has.epochs || s->has.steps || s->given.weight_decay ? "no" : "yes");
    if (s->has.rows)
        CHOOSE(s, batch, MIN(32, s->rows));
    if (!s->has.epochs)
        CHOOSE(s, steps, MAX(10000, 1000 * (int64_t)workers));
}

/* The library cannot call the function of a session, and does not change the x of a caller's optimizer. */
static void choose_for_session(const minimisation *run, settings *s, error *err)
{
    CHOOSE_TEXT(s, refine, "no");
    if (refines(s))
        fail(err, EASGD_ERR_INPUT, "refine needs a function to call; use easgd_minimize");
    if (!run->own_optimizer)
        return;
    const option_flags *given = &s->given;
    const char *unused = given->optimizer      ? "optimizer"
                         : given->l2           ? "l2"
                         : given->clip         ? "clip"
                         : given->weight_decay ? "weight-decay"
                         : given->momentum     ? "momentum"
                                               : NULL;
    if (unused)
        fail(err, EASGD_ERR_INPUT, "%s is for the built-in optimizer, and this session has its own", unused);
    CHOOSE(s, lr, 1);
    s->has.schedule = given->schedule || runfile_given(run->setup.file, "schedule");
    CHOOSE_TEXT(s, schedule, "constant");
}

static void check_size(const callback *function, const void *x, error *err)
{
    if (function->n == 0 || !x)
        fail(err, EASGD_ERR_INPUT, "x and an n of at least 1 are needed on every rank");
}

static void check_arguments(const callback *function, const void *x, error *err)
{
    if (function->n == 0 || !x || (!function->in_double && !function->in_float))
        fail(err, EASGD_ERR_INPUT,
             "x, the gradient callback and an n of at least 1 are needed on every rank");
}

/* Collective. */
static easgd_status agree_on_problem(const comm *world, const minimisation *run, const void *x, error *err)
{
    size_t mine[] = {run->function.n, run->function.type, run->own_optimizer}, first[COUNT_OF(mine)];
    check_size(&run->function, x, err);
    comm_broadcast(world, 0, memcpy(first, mine, sizeof mine), sizeof first);
    if (mine[0] != first[0] || mine[1] != first[1])
        fail(err, EASGD_ERR_INPUT, "rank %d has another n, or another precision, than rank 0", world->rank);
    if (mine[2] != first[2])
        fail(err, EASGD_ERR_INPUT, "rank %d has another kind of optimizer than rank 0", world->rank);
    return comm_agree(world, err);
}

static void describe_problem(minimisation *run, int workers, error *err)
{
    settings *s = &run->options;
    if (!run->function.in_double && !run->function.in_float)
        choose_for_session(run, s, err);
    choose_defaults(s, workers);
    callback_prepare(&run->function, s, &run->problem, err);
    run->problem.identity = json_pack("{s:s, s:s*}", "the precision", element_name(run->problem.type),
                                      "the optimizer", run->own_optimizer ? "the caller's" : NULL);
    if (run->own_optimizer)
        run->problem.apply_gradient = NULL;
    run->setup.lr_is_chosen = !run->own_optimizer && !s->given.lr && !runfile_given(run->setup.file, "lr");
}

easgd_status minimisation_prepare(easgd *handle, minimisation *run, void *x)
{
    const comm *world = &handle->world;
    error *err = &handle->last;
    settings *s = &run->options;
    run->setup = (session_setup){.problem = &run->problem,
                                 .logs = handle_logger(handle),
                                 .may_lose_workers = true,
                                 .never_aborts = true};
    if (handle_start_job(handle, s, err) != EASGD_OK || agree_on_problem(world, run, x, err) != EASGD_OK ||
        (s->has.out && runfile_open(world, s, run->setup.logs, &run->setup.file, err) != EASGD_OK))
        return err->status;
    if (!failed(err))
        describe_problem(run, workers_among(world->size), err);
    if (comm_agree(world, err) != EASGD_OK ||
        caller_link_create(handle, s, &run->link, &run->problem, &run->setup, err) != EASGD_OK)
        return err->status;
    run->function.bounds = run->problem.caller.bounds;
    bounds_project(run->function.bounds, run->function.type, x);
    return callback_defaults_choose(world, &run->function, x, s, &run->review, &run->problem, &run->setup,
                                    err);
}

easgd_status minimisation_end(easgd *handle, minimisation *run)
{
    json_decref(run->problem.identity);
    caller_link_free(&run->link);
    callback_review_free(&run->review);
    callback_release(&run->function);
    runfile_close(run->setup.file);
    easgd_status status = handle_end_job(handle, &run->options, run->result.summary);
    session_result_free(&run->result);
    return status;
}

static easgd_status minimize(easgd *handle, callback function, void *x)
{
    if (handle_enter(handle, EASGD_MINIMIZE, "easgd_minimize") != EASGD_OK)
        return EASGD_ERR_INPUT;
    minimisation run = {.function = function};
    check_arguments(&function, x, &handle->last);
    if (minimisation_prepare(handle, &run, x) == EASGD_OK)
        session_run(&handle->world, &run.options, &run.setup, x, &run.result, &handle->last);
    return minimisation_end(handle, &run);
}

easgd_status easgd_minimize(easgd *handle, size_t n, double *x, easgd_gradient_fn *gradient, void *user)
{
    return minimize(handle, (callback){.in_double = gradient, .user = user, .type = ELEMENT_F64, .n = n}, x);
}

easgd_status easgd_minimize_float(easgd *handle, size_t n, float *x, easgd_gradient_float_fn *gradient,
                                  void *user)
{
    return minimize(handle, (callback){.in_float = gradient, .user = user, .type = ELEMENT_F32, .n = n}, x);
}

easgd_status easgd_check_gradient(easgd *handle, size_t n, const double *x, easgd_gradient_fn *gradient,
                                  void *user, double *relative_error)
{
    if (handle_enter(handle, EASGD_MINIMIZE, "easgd_check_gradient") != EASGD_OK || !relative_error)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    callback function = {.in_double = gradient, .user = user, .type = ELEMENT_F64, .n = n};
    settings s = handle->options;
    comm alone = comm_solo();
    parameter_bounds bounds = {0};
    choose_defaults(&s, 1);
    check_arguments(&function, x, err);
    if (caller_bounds_share(&alone, &handle->caller, ELEMENT_F64, n, &bounds, err) == EASGD_OK) {
        function.bounds = bounds.end > 0 ? &bounds : NULL;
        callback_check(&function, &s, x, relative_error, err);
    }
    free(bounds.lower);
    return err->status;
}
