/* Averaging a user's function over a sample of calls, or over all its rows. */
#include "api/callback_mean.h"

#include "base/memory.h"
#include "data/holdout.h"
#include "engine/session.h"
#include "kernel/exchange.h"
#include <string.h>

enum { SUM_OF_LOSSES, SUM_OF_SQUARES, SUMS };

easgd_status callback_mean_create(const comm *world, callback *function, const settings *s,
                                  callback_mean *out, error *err)
{
    *out = (callback_mean){.world = world,
                           .function = function,
                           .batch = callback_batch_rows(s),
                           .l2 = s->l2,
                           .x = allocate(function->n, element_size(function->type), err),
                           .gradient = allocate(2 * function->n + SUMS, sizeof(double), err)};
    return err->status;
}

void callback_mean_free(callback_mean *mean)
{
    free(mean->x);
    free(mean->gradient);
}

/* Negative on a rank 0 that has others. */
static int own_worker(const callback_mean *mean) { return mean->world->rank - (mean->world->size > 1); }

static void move_to(callback_mean *mean, const double *point)
{
    const callback *function = mean->function;
    elements_convert(function->n, ELEMENT_F64, point, function->type, mean->x);
    bounds_project(function->bounds, function->type, mean->x);
}

/* Calls the function at mean->x on the rows that it holds, and leaves the gradient in mean->gradient. */
static double call(callback_mean *mean, const double *point, int64_t step, size_t count, error *err)
{
    callback *function = mean->function;
    double loss = callback_call(function, own_worker(mean), workers_among(mean->world->size), step, count,
                                mean->x, err);
    elements_convert(function->n, function->type, function->gradient, ELEMENT_F64, mean->gradient);
    if (mean->l2 == 0)
        return loss;
    vector_add(ELEMENT_F64, function->n, mean->l2, point, mean->gradient);
    return loss + mean->l2 / 2 * squared_distance(ELEMENT_F64, function->n, point, NULL);
}

sample_result callback_mean_sample(callback_mean *mean, const double *point, sample_request request,
                                   error *err)
{
    callback *function = mean->function;
    size_t n = function->n;
    int worker = own_worker(mean), workers = workers_among(mean->world->size);
    double *total = mean->gradient + n, *sums = total + n, count = (double)request.calls * workers;
    memset(total, 0, (n + SUMS) * sizeof *total);
    move_to(mean, point);
    for (int64_t i = 0; worker >= 0 && i < request.calls && !failed(err); i++) {
        if (function->rows > 0)
            epoch_order_rows(function->seed, function->rows, (i * workers + worker) * (int64_t)mean->batch,
                             mean->batch, function->rows_of_step);
        double loss = call(mean, point, request.first_step + i, mean->batch, err);
        if (request.losses)
            request.losses[i] = loss;
        sums[SUM_OF_LOSSES] += loss / count;
        sums[SUM_OF_SQUARES] += squared_distance(ELEMENT_F64, n, mean->gradient, NULL) / count;
        vector_add(ELEMENT_F64, n, 1 / count, mean->gradient, total);
    }
    comm_reduce(mean->world, REDUCE_SUM, ELEMENT_F64, total, n + SUMS);
    comm_agree(mean->world, err);
    double variance = sums[SUM_OF_SQUARES] - squared_distance(ELEMENT_F64, n, total, NULL);
    return (sample_result){sums[SUM_OF_LOSSES], total, variance / count};
}

double callback_mean_share(void *self, const double *point, int part, int parts, double *gradient, error *err)
{
    (void)part;
    (void)parts;
    callback_mean *mean = self;
    callback *function = mean->function;
    int worker = own_worker(mean), workers = workers_among(mean->world->size);
    memset(gradient, 0, function->n * sizeof *gradient);
    if (worker < 0)
        return 0;
    /* Without rows, each worker is one. */
    int64_t rows = function->rows > 0 ? function->rows : workers,
            end = share_start(rows, worker + 1, workers);
    double value = 0;
    move_to(mean, point);
    for (int64_t first = share_start(rows, worker, workers); first < end && !failed(err);) {
        size_t count = MIN(MAX(mean->batch, 1), (size_t)(end - first));
        for (size_t i = 0; function->rows > 0 && i < count; i++)
            function->rows_of_step[i] = first + (int64_t)i;
        double weight = (double)count / (double)rows;
        value += weight * call(mean, point, mean->passes, count, err);
        vector_add(ELEMENT_F64, function->n, weight, mean->gradient, gradient);
        first += (int64_t)count;
    }
    mean->passes++;
    return value;
}
