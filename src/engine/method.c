/* The method table. x is a worker's parameters and z the center. */
#include "engine/method.h"

#include "base/memory.h"
#include "engine/run.h"
#include "kernel/exchange.h"
#include <string.h>

/* A stall lasts this many of the usual gaps between a worker's exchanges, and over this part of the run. */
enum { STALL_GAPS = 8, HARMLESS_PART = 50 };

static void *from_index(const party *me, void *vector, size_t first)
{
    return (char *)vector + first * element_size(me->run->goal->type);
}

/* A worker that stalled would drag the center back to where it was, and only a good part of a run mends that.
 * A stripe's stamp counts the positions that have been brought to it, so this is judged under the lock, and
 * no stall can come between the verdict and the change. The worker that exchanged last is never behind. */
static bool keeps_up(party *me, int64_t *stamp)
{
    const plan *p = &me->run->plan;
    int64_t missed = *stamp - me->news.seen, left = p->total - me->news.start - *stamp;
    me->behind |= !p->lockstep && missed > left / 2 && missed > p->total / HARMLESS_PART &&
                  missed / STALL_GAPS > me->news.usual_gap;
    me->news.seen = *stamp += me->news.brought;
    return !me->behind;
}

/* pull = alpha (x - z); x -= pull; z += pull */
static void pull_stripe(void *context, const stripe *z)
{
    party *me = context;
    if (keeps_up(me, z->stamp))
        me->distance += elastic_exchange(me->run->goal->type, z->count, me->run->plan.alpha,
                                         from_index(me, me->x, z->first), z->values);
}

static void easgd_exchange(party *me) { striped_window_change(me->run->window, pull_stripe, me); }

/* z += share (x - anchor); x -= alpha (x - z); anchor = x */
static void push(party *me, const stripe *z, double share, double alpha)
{
    me->distance +=
        mean_exchange(me->run->goal->type, z->count, share, alpha, from_index(me, me->x, z->first),
                      from_index(me, me->anchor, z->first), z->values);
}

/* The center moves by the mean of the workers' progress, so it averages over all of them. */
static void mean_stripe(void *context, const stripe *z)
{
    party *me = context;
    if (keeps_up(me, z->stamp))
        push(me, z, 1.0 / me->run->plan.workers, me->run->plan.alpha);
}

static void mean_easgd_exchange(party *me) { striped_window_change(me->run->window, mean_stripe, me); }

/* As published: every step counts, however stale. */
static void downpour_stripe(void *me, const stripe *z) { push(me, z, 1, 1); }

static void downpour_exchange(party *me) { striped_window_change(me->run->window, downpour_stripe, me); }

/* sum = the sum over workers of share (x - z). Returns the sum of the shares. */
static double sum_differences(party *me, double share)
{
    element_type type = me->run->goal->type;
    size_t n = me->run->goal->size;
    if (share > 0) {
        memcpy(me->sum, me->x, vector_bytes(me->run));
        vector_add(type, n, -1, me->anchor, me->sum);
        me->distance = squared_distance(type, n, me->sum, NULL);
        if (share != 1)
            vector_blend(type, n, 0, me->anchor, share, me->sum);
    } else {
        memset(me->sum, 0, vector_bytes(me->run));
    }
    elements_convert(1, ELEMENT_F64, &share, type, from_index(me, me->sum, n));
    comm_reduce(&me->run->team, REDUCE_SUM, type, me->sum, n + 1);
    elements_convert(1, type, from_index(me, me->sum, n), ELEMENT_F64, &share);
    return share;
}

/* x -= alpha (x - z); z += alpha sum(x_i - z) */
static void sync_easgd_exchange(party *me)
{
    const objective *goal = me->run->goal;
    double alpha = me->run->plan.alpha;
    sum_differences(me, me->weight > 0);
    if (me->weight > 0)
        vector_blend(goal->type, goal->size, alpha, me->anchor, 1 - alpha, me->x);
    vector_add(goal->type, goal->size, alpha, me->sum, me->anchor);
}

/* The factor that turns `sum` into mean(x_i) - z. A worker that had fewer rows counts for less. */
static double sum_for_mean(party *me)
{
    double shares = sum_differences(me, me->weight / (double)me->run->plan.batch / (double)me->run->plan.tau);
    return shares > 0 ? 1 / shares : 0;
}

/* z = mean(x_i); x = z */
static void local_exchange(party *me)
{
    vector_add(me->run->goal->type, me->run->goal->size, sum_for_mean(me), me->sum, me->anchor);
    memcpy(me->x, me->anchor, vector_bytes(me->run));
}

/* d = mean(x_i) - z; v = momentum v + d; z += rate (d + momentum v); x = z */
static void diloco_exchange(party *me)
{
    const method *how = me->run->plan.method;
    const double rate = how->outer_rate, momentum = how->outer_momentum, to_mean = sum_for_mean(me);
    const objective *goal = me->run->goal;
    vector_blend(goal->type, goal->size, to_mean, me->sum, momentum, me->velocity);
    vector_add(goal->type, goal->size, rate * to_mean, me->sum, me->anchor);
    vector_add(goal->type, goal->size, rate * momentum, me->velocity, me->anchor);
    memcpy(me->x, me->anchor, vector_bytes(me->run));
}

// clang-format off
const method methods[] = {
    {.name = "sgd", .least_tau = 1},
    {.name = "easgd", .center = "pull", .exchange = easgd_exchange, .inside_step = true, .least_tau = 1,
     .default_alpha = 0.5},
    {.name = "easgd", .center = "mean", .exchange = mean_easgd_exchange, .vectors = 1, .least_tau = 1,
     .default_alpha = 0.9},
    {.name = "sync-easgd", .exchange = sync_easgd_exchange, .synchronous = true, .inside_step = true,
     .vectors = 1, .least_tau = 1, .default_alpha = 0.9},
    {.name = "downpour", .exchange = downpour_exchange, .vectors = 1, .least_tau = 1, .most_tau = 1,
     .sums_workers = true},
    {.name = "local", .exchange = local_exchange, .synchronous = true, .vectors = 1, .least_tau = 1},
    {.name = "diloco", .exchange = diloco_exchange, .synchronous = true, .vectors = 2, .least_tau = 16,
     .outer_rate = 0.7, .outer_momentum = 0.9},
};
// clang-format on

const size_t method_count = COUNT_OF(methods);

double method_gain(const method *how, int workers)
{
    return (how->sums_workers ? workers : 1) *
           (how->outer_rate > 0 ? how->outer_rate / (1 - how->outer_momentum) : 1);
}

const method *method_named(const char *name, const char *center)
{
    const method *found = methods;
    while (found + 1 < methods + method_count &&
           (strcmp(found->name, name) != 0 || (found->center && strcmp(found->center, center) != 0)))
        found++;
    return found;
}
