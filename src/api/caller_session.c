/* The session of easgd.h, whose loop is the caller's. */
#include "api/minimize.h"

#include "base/memory.h"
#include <string.h>

typedef struct open_session {
    minimisation run;
    session *engine;
    void *x, *center; /* the caller's vector, which is the worker's; and the engine's copy of the center */
    easgd_step step;
    enum { BETWEEN_STEPS, WITHIN_STEP, STEPS_OVER } stage;
} open_session;

static size_t bytes_of(const open_session *open)
{
    return open->run.function.n * element_size(open->run.function.type);
}

static easgd_status close_session(easgd *handle, open_session *open)
{
    free(open->center);
    handle->session = NULL;
    return minimisation_end(handle, &open->run);
}

easgd_status easgd_begin(easgd *handle, easgd_type type, size_t n, void *x, easgd_optimizer stepper)
{
    if (handle_enter(handle, EASGD_MINIMIZE, "easgd_begin") != EASGD_OK)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    open_session spare = {0}, *made = allocate(1, sizeof *made, err), *open = made ? made : &spare;
    if (type != EASGD_FLOAT32 && type != EASGD_FLOAT64)
        fail(err, EASGD_ERR_INPUT, "x must be float32 or float64");
    if (stepper != EASGD_OWN_OPTIMIZER && stepper != EASGD_BUILT_IN_OPTIMIZER)
        fail(err, EASGD_ERR_INPUT, "%d is not an easgd_optimizer", (int)stepper);
    minimisation *run = &open->run;
    run->function = (callback){.type = type == EASGD_FLOAT32 ? ELEMENT_F32 : ELEMENT_F64, .n = n};
    run->own_optimizer = stepper == EASGD_OWN_OPTIMIZER;
    open->center = allocate_unzeroed(n, element_size(run->function.type), err);
    if (minimisation_prepare(handle, run, x) == EASGD_OK) {
        run->problem.caller.worker_x = open->x = x;
        memcpy(open->center, x, bytes_of(open));
        open->engine = session_begin(&handle->world, &run->options, &run->setup, open->center, err);
    }
    if (open->engine) {
        handle->session = made;
        return EASGD_OK;
    }
    close_session(handle, open);
    free(made);
    return err->status;
}

static open_session *session_of(easgd *handle, const char *function)
{
    if (!handle_is_open(handle))
        return NULL;
    if (!handle->session)
        fail(&handle->last, EASGD_ERR_INPUT, "%s needs a session, which easgd_begin starts", function);
    return handle->session;
}

/* Other workers may be waiting for its exchange. */
static void drop_step(open_session *open, error *err)
{
    if (open->stage == WITHIN_STEP) {
        session_exchange(open->engine, NULL, err);
        open->stage = BETWEEN_STEPS;
    }
}

const easgd_step *easgd_next(easgd *handle)
{
    open_session *open = session_of(handle, "easgd_next");
    if (!open)
        return NULL;
    error *err = &handle->last;
    callback *function = &open->run.function;
    if (open->stage == WITHIN_STEP)
        fail(err, EASGD_ERR_INPUT, "step %lld of worker %d was not completed: each needs one call of %s",
             (long long)open->step.step, open->step.worker,
             open->run.own_optimizer ? "easgd_exchange" : "easgd_apply");
    drop_step(open, err);
    const step_request *request = session_next(open->engine, err);
    open->stage = request ? WITHIN_STEP : STEPS_OVER;
    if (!request)
        return NULL;
    callback_take_rows(function, request);
    open->step = (easgd_step){.worker = request->worker,
                              .workers = request->workers,
                              .step = request->step,
                              .rows = function->rows > 0 ? function->rows_of_step : NULL,
                              .count = function->rows > 0 ? request->count : 0,
                              .fraction = request->fraction,
                              .learning_rate = request->learning_rate};
    return &open->step;
}

static easgd_status complete_step(easgd *handle, bool own_optimizer, double loss, const void *gradient)
{
    const char *function = own_optimizer ? "easgd_exchange" : "easgd_apply";
    open_session *open = session_of(handle, function);
    if (!open)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    if (open->stage != WITHIN_STEP)
        return fail(err, EASGD_ERR_INPUT, "%s has no step to complete: call it once after each easgd_next",
                    function);
    if (own_optimizer != open->run.own_optimizer)
        fail(err, EASGD_ERR_INPUT, "%s is for a session with %s", function,
             own_optimizer ? "EASGD_OWN_OPTIMIZER" : "EASGD_BUILT_IN_OPTIMIZER");
    else if (!own_optimizer && !gradient)
        fail(err, EASGD_ERR_INPUT, "the gradient is NULL");
    open->run.function.given_gradient = gradient;
    (own_optimizer ? session_exchange : session_step)(open->engine, &(step_result){.loss = loss}, err);
    open->stage = BETWEEN_STEPS;
    return err->status;
}

easgd_status easgd_apply(easgd *handle, double loss, const void *gradient)
{
    return complete_step(handle, false, loss, gradient);
}

easgd_status easgd_exchange(easgd *handle, double loss) { return complete_step(handle, true, loss, NULL); }

void easgd_fail(easgd *handle, const char *message)
{
    if (session_of(handle, "easgd_fail"))
        fail(&handle->last, EASGD_ERR_CALLBACK, "%s", message && *message ? message : "the run was aborted");
}

easgd_status easgd_end(easgd *handle)
{
    open_session *open = session_of(handle, "easgd_end");
    if (!open)
        return handle_is_open(handle) ? handle->last.status : EASGD_ERR_INPUT;
    error *err = &handle->last;
    if (open->stage != STEPS_OVER) {
        fail(err, EASGD_STOPPED, "rank %d ended the session before its last step", handle->world.rank);
        drop_step(open, err);
        session_next(open->engine, err);
    }
    session_end(open->engine, &open->run.result, err);
    memcpy(open->x, open->center, bytes_of(open));
    easgd_status status = close_session(handle, open);
    free(open);
    return status;
}

void easgd_destroy(easgd *handle)
{
    if (!handle_is_open(handle))
        return;
    if (handle->session) {
        easgd_fail(handle, "the handle was destroyed within its session");
        easgd_end(handle);
    }
    handle_free(handle);
}
