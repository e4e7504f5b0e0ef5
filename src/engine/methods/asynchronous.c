/* The methods whose workers exchange with rank 0 as they please. */
#include "engine/methods/method.h"
#include "kernel/exchange.h"

/* pull = alpha (x - z); x -= pull; z += pull */
static void pull(exchange_state *me, const stripe *z)
{
    me->distance +=
        elastic_exchange(me->type, z->count, me->alpha, from_index(me, me->x, z->first), z->values);
}

/* z += share (x - anchor); x -= alpha (x - z); anchor = x */
static void push(exchange_state *me, const stripe *z, double share, double alpha)
{
    me->distance += mean_exchange(me->type, z->count, share, alpha, from_index(me, me->x, z->first),
                                  from_index(me, me->anchor, z->first), z->values);
}

/* The center moves by the mean of the workers' progress, so it averages over all of them. */
static void push_share(exchange_state *me, const stripe *z) { push(me, z, 1.0 / me->sharers, me->alpha); }

static void push_all(exchange_state *me, const stripe *z) { push(me, z, 1, 1); }

static const method published_easgd = {
    .name = "easgd", .center = "pull", .update_stripe = pull, .inside_step = true, .default_alpha = 0.5};

const method method_easgd = {.name = "easgd",
                             .center = "mean",
                             .published = &published_easgd,
                             .update_stripe = push_share,
                             .vectors = 1,
                             .default_alpha = 0.9};

const method method_downpour = {.name = "downpour",
                                .update_stripe = push_all,
                                .bears_staleness = true,
                                .vectors = 1,
                                .most_tau = 1,
                                .sums_workers = true};
