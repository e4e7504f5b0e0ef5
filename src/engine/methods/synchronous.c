/* The methods whose workers all exchange together. Each has the center as its anchor. */
#include "engine/methods/method.h"
#include "kernel/exchange.h"
#include <string.h>

static size_t bytes_of(const exchange_state *me) { return me->size * element_size(me->type); }

/* sum = the sum over workers of share (x - z). Returns the sum of the shares. */
static double sum_differences(exchange_state *me, double share)
{
    if (share > 0) {
        memcpy(me->sum, me->x, bytes_of(me));
        vector_add(me->type, me->size, -1, me->anchor, me->sum);
        me->distance = squared_distance(me->type, me->size, me->sum, NULL);
        if (share != 1)
            vector_blend(me->type, me->size, 0, me->anchor, share, me->sum);
    } else {
        memset(me->sum, 0, bytes_of(me));
    }
    elements_convert(1, ELEMENT_F64, &share, me->type, from_index(me, me->sum, me->size));
    comm_reduce(me->team, REDUCE_SUM, me->type, me->sum, me->size + 1);
    elements_convert(1, me->type, from_index(me, me->sum, me->size), ELEMENT_F64, &share);
    return share;
}

/* x -= alpha (x - z); z += alpha sum(x_i - z) */
static void pull_together(exchange_state *me)
{
    sum_differences(me, me->share > 0);
    if (me->share > 0)
        vector_blend(me->type, me->size, me->alpha, me->anchor, 1 - me->alpha, me->x);
    vector_add(me->type, me->size, me->alpha, me->sum, me->anchor);
}

/* The factor that turns `sum` into mean(x_i) - z. A worker that had fewer rows counts for less. */
static double sum_for_mean(exchange_state *me)
{
    double shares = sum_differences(me, me->share);
    return shares > 0 ? 1 / shares : 0;
}

/* z = mean(x_i); x = z */
static void average(exchange_state *me)
{
    vector_add(me->type, me->size, sum_for_mean(me), me->sum, me->anchor);
    memcpy(me->x, me->anchor, bytes_of(me));
}

/* d = mean(x_i) - z; v = momentum v + d; z += rate (d + momentum v); x = z */
static void outer_nesterov(exchange_state *me)
{
    double rate = method_diloco.outer_rate, momentum = method_diloco.outer_momentum,
           to_mean = sum_for_mean(me);
    vector_blend(me->type, me->size, to_mean, me->sum, momentum, me->velocity);
    vector_add(me->type, me->size, rate * to_mean, me->sum, me->anchor);
    vector_add(me->type, me->size, rate * momentum, me->velocity, me->anchor);
    memcpy(me->x, me->anchor, bytes_of(me));
}

const method method_sync_easgd = {.name = "sync-easgd",
                                  .synchronise = pull_together,
                                  .inside_step = true,
                                  .vectors = 1,
                                  .default_alpha = 0.9};

const method method_local = {.name = "local", .synchronise = average, .vectors = 1};

const method method_diloco = {.name = "diloco",
                              .synchronise = outer_nesterov,
                              .vectors = 2,
                              .least_tau = 16,
                              .outer_rate = 0.7,
                              .outer_momentum = 0.9};
