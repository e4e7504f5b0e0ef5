/* Calling a library user's gradient function, and checking it. */
#include "api/callback.h"

#include "base/memory.h"
#include "base/random.h"
#include <float.h>
#include <math.h>
#include <string.h>

/* Past this many parameters, the check tries a random few. */
enum { MOST_CHECKED = 200 };

double callback_call(callback *function, int worker, int workers, int64_t step, size_t count, const void *x,
                     error *err)
{
    easgd_batch batch = {.worker = worker, .workers = workers, .step = step, .n = function->n};
    double loss = 0;
    if (function->rows > 0) {
        batch.rows = function->rows_of_step;
        batch.count = count;
    }
    int code = function->in_double ? function->in_double(function->user, &batch, x, &loss, function->gradient)
                                   : function->in_float(function->user, &batch, x, &loss, function->gradient);
    if (code != 0)
        fail(err, EASGD_ERR_CALLBACK, "the gradient callback returned %d at step %lld of worker %d", code,
             (long long)step, worker);
    return loss;
}

void callback_take_rows(callback *function, const step_request *request)
{
    if (function->rows > 0)
        epoch_order_rows(function->seed, function->rows, request->work->first + request->work->used,
                         request->count, function->rows_of_step);
}

static easgd_status forward_backward(void *self, const step_request *request, step_result *out, error *err)
{
    callback *function = self;
    callback_take_rows(function, request);
    out->loss = callback_call(function, request->worker, request->workers, request->step, request->count,
                              request->x, err);
    return err->status;
}

static void apply_gradient(void *self, update *step)
{
    const callback *function = self;
    update_range(step, 0, function->n, function->gradient ? function->gradient : function->given_gradient,
                 true);
}

size_t callback_batch_rows(const settings *s) { return s->has.rows ? (size_t)MIN(s->batch, s->rows) : 0; }

easgd_status callback_prepare(callback *function, const settings *s, objective *out, error *err)
{
    element_type type = function->type;
    function->seed = (uint64_t)s->seed;
    function->rows = s->has.rows ? s->rows : 0;
    function->rows_of_step = allocate(callback_batch_rows(s), sizeof *function->rows_of_step, err);
    if (function->in_double || function->in_float)
        function->gradient = allocate(function->n, element_size(type), err);
    *out = (objective){.self = function,
                       .type = type,
                       .size = function->n,
                       .rows = function->rows,
                       .forward_backward = forward_backward,
                       .apply_gradient = apply_gradient};
    return err->status;
}

void callback_release(callback *function)
{
    free(function->rows_of_step);
    free(function->gradient);
}

/* The loss on the first batch of the run. */
static double loss_at(callback *function, const settings *s, double *x, error *err)
{
    step_request request = {.x = x, .workers = 1, .work = &(span){0}, .count = callback_batch_rows(s)};
    step_result result = {0};
    forward_backward(function, &request, &result, err);
    return result.loss;
}

easgd_status callback_check(callback *function, const settings *s, const double *x, double *relative_error,
                            error *err)
{
    size_t n = function->n;
    objective unused;
    double *point = allocate(n, sizeof *point, err), *claimed = allocate(n, sizeof *claimed, err);
    double difference = 0, size = 0;
    if (callback_prepare(function, s, &unused, err) == EASGD_OK) {
        loss_at(function, s, memcpy(point, x, n * sizeof *x), err);
        memcpy(claimed, function->gradient, n * sizeof *claimed);
    }
    shuffle order = shuffle_start(n, function->seed, "check", 0);
    for (size_t k = 0; k < MIN(n, MOST_CHECKED) && !failed(err); k++) {
        size_t i = shuffle_at(&order, k);
        double step = cbrt(DBL_EPSILON) * fmax(1, fabs(x[i])),
               above = bounds_clamp(function->bounds, i, x[i] + step),
               below = bounds_clamp(function->bounds, i, x[i] - step);
        if (above == below)
            continue;
        point[i] = above;
        double rise = loss_at(function, s, point, err);
        point[i] = below;
        double slope = (rise - loss_at(function, s, point, err)) / (above - below);
        point[i] = x[i];
        difference += (slope - claimed[i]) * (slope - claimed[i]);
        size += fmax(slope * slope, claimed[i] * claimed[i]);
    }
    *relative_error = difference == 0 ? 0 : sqrt(difference / size);
    callback_release(function);
    free(point);
    free(claimed);
    return err->status;
}
