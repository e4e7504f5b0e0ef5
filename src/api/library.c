/* The functions of easgd.h. */
#include <easgd.h>

#include "api/callback_defaults.h"
#include "base/memory.h"
#include "base/stop.h"
#include "comm/launch.h"
#include <math.h>

struct easgd {
    comm world;
    settings options;
    easgd_monitor_fn *monitor;
    void *monitor_user;
    error last;
};

void easgd_prepare_mpi(void) { launch_prepare(); }

void easgd_request_stop(void) { stop_request(); }

const char *easgd_message(const easgd *handle)
{
    return handle ? handle->last.message : "there is no handle";
}

easgd_status easgd_create(MPI_Comm communicator, easgd **out)
{
    error err = {0};
    comm world;
    if (!out)
        return EASGD_ERR_INPUT;
    if (comm_adopt(communicator, &world, &err) == EASGD_OK)
        launch_check_joined(&err);
    easgd *handle = *out = allocate(1, sizeof *handle, &err);
    comm_agree(&world, &err);
    if (!handle) {
        comm_free(&world);
        return err.status;
    }
    handle->world = world;
    handle->last = err;
    settings_start(&handle->options, FOR_LIBRARY);
    return err.status;
}

void easgd_destroy(easgd *handle)
{
    if (!handle)
        return;
    comm_free(&handle->world);
    settings_free(&handle->options);
    free(handle);
}

easgd_status easgd_set(easgd *handle, const char *key, const char *value)
{
    if (!handle)
        return EASGD_ERR_INPUT;
    handle->last = (error){0};
    if (!key || !value)
        return fail(&handle->last, EASGD_ERR_INPUT, "easgd_set needs a key and a value");
    return settings_set(&handle->options, key, value, &handle->last);
}

void easgd_set_monitor(easgd *handle, easgd_monitor_fn *monitor, void *user)
{
    if (handle) {
        handle->monitor = monitor;
        handle->monitor_user = user;
    }
}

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

static void check_arguments(const callback *function, const void *x, error *err)
{
    if (function->n == 0 || !x || (!function->in_double && !function->in_float))
        fail(err, EASGD_ERR_INPUT,
             "x, the gradient callback and an n of at least 1 are needed on every rank");
}

/* Collective. Gives every rank rank 0's options, and checks that the ranks have the same problem. */
static easgd_status agree_on_job(easgd *handle, const callback *function, const void *x, settings *s,
                                 error *err)
{
    const comm *world = &handle->world;
    int64_t bytes = (int64_t)function->n * (function->in_double ? 8 : 4), first_bytes = bytes;
    json_t *given = settings_to_json(&handle->options, true);
    check_arguments(function, x, err);
    comm_broadcast(world, 0, &first_bytes, sizeof first_bytes);
    if (bytes != first_bytes)
        fail(err, EASGD_ERR_INPUT, "rank %d has another n, or another precision, than rank 0", world->rank);
    if (comm_broadcast_json(world, 0, &given, err) == EASGD_OK)
        settings_set_json(s, given, err);
    json_decref(given);
    if (world->rank == 0 && handle->options.has.out && !s->has.out)
        fail(err, EASGD_ERR_INPUT, "out is not UTF-8 text");
    if (s->resume && !s->has.out)
        fail(err, EASGD_ERR_INPUT, "resume needs the option out");
    return comm_agree(world, err);
}

/* The user's monitor, and the center as it is to see it. */
typedef struct monitor_call {
    const easgd *handle;
    const objective *problem;
    double *center;
} monitor_call;

static bool call_monitor(void *self, const evaluated_center *latest)
{
    monitor_call *call = self;
    const objective *problem = call->problem;
    elements_convert(problem->size, problem->type, latest->parameters, ELEMENT_F64, call->center);
    easgd_progress now = {.seconds = latest->at.seconds,
                          .steps = latest->at.steps,
                          .samples = latest->at.samples,
                          .epoch =
                              problem->rows > 0 ? (double)latest->at.samples / (double)problem->rows : NAN,
                          .fraction = latest->fraction,
                          .train_loss = latest->scores.train_loss,
                          .validation_loss = latest->scores.validation_loss,
                          .validation_accuracy = latest->scores.validation_accuracy,
                          .n = problem->size,
                          .center = call->center};
    return call->handle->monitor(call->handle->monitor_user, &now) != 0;
}

static easgd_status minimize(easgd *handle, callback function, void *x)
{
    if (!handle)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    settings s;
    objective problem = {0};
    session_result result = {0};
    callback_review review = {0};
    monitor_call monitor = {handle, &problem, NULL};
    session_setup setup = {.problem = &problem,
                           .may_lose_workers = true,
                           .never_aborts = true,
                           .monitor = handle->monitor ? call_monitor : NULL,
                           .monitor_self = &monitor};
    *err = (error){0};
    if (launch_is_broken())
        return fail(err, EASGD_ERR_MPI, "an earlier run lost a rank, so no other can start in this job");
    settings_start(&s, FOR_LIBRARY);
    if (agree_on_job(handle, &function, x, &s, err) == EASGD_OK && s.has.out)
        runfile_open(&handle->world, &s, NULL, &setup.file, err);
    if (!failed(err)) {
        choose_defaults(&s, workers_among(handle->world.size));
        callback_prepare(&function, &s, &problem, err);
        monitor.center = handle->monitor ? allocate(function.n, sizeof(double), err) : NULL;
        problem.identity = json_pack("{s:s}", "the precision", element_name(problem.type));
    }
    setup.lr_is_chosen = !s.given.lr && !runfile_given(setup.file, "lr");
    if (comm_agree(&handle->world, err) == EASGD_OK &&
        callback_defaults_choose(&handle->world, &function, x, &s, &review, &problem, &setup, err) ==
            EASGD_OK)
        session_run(&handle->world, &s, &setup, x, &result, err);
    stop_clear();
    session_result_free(&result);
    free(monitor.center);
    json_decref(problem.identity);
    callback_review_free(&review);
    callback_release(&function);
    runfile_close(setup.file);
    settings_free(&s);
    return err->status;
}

easgd_status easgd_minimize(easgd *handle, size_t n, double *x, easgd_gradient_fn *gradient, void *user)
{
    return minimize(handle, (callback){.in_double = gradient, .user = user, .n = n}, x);
}

easgd_status easgd_minimize_float(easgd *handle, size_t n, float *x, easgd_gradient_float_fn *gradient,
                                  void *user)
{
    return minimize(handle, (callback){.in_float = gradient, .user = user, .n = n}, x);
}

easgd_status easgd_check_gradient(easgd *handle, size_t n, const double *x, easgd_gradient_fn *gradient,
                                  void *user, double *relative_error)
{
    if (!handle || !relative_error)
        return EASGD_ERR_INPUT;
    callback function = {.in_double = gradient, .user = user, .n = n};
    settings s = handle->options;
    handle->last = (error){0};
    choose_defaults(&s, 1);
    check_arguments(&function, x, &handle->last);
    return failed(&handle->last) ? handle->last.status
                                 : callback_check(&function, &s, x, relative_error, &handle->last);
}
