/* The engine's options, checked and turned into numbers. The same on every rank. */
#pragma once

#include "engine/methods/method.h"
#include "engine/objective.h"
#include "engine/stopping/stopping.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"

typedef struct session_config {
    element_type type;
    size_t size, bytes; /* of the parameters in memory */
    const method *method;
    optimizer_config optimizer;
    schedule learning_rates;
    stopping_config stopping;
    int workers;
    int64_t rows, batch, total; /* positions in an epoch (0 if there are none), in a step, and in the run */
    int64_t steps_each;         /* of a worker, in the run */
    int64_t streamed_steps;     /* in a span of streamed rows; 0 if they are not streamed */
    double row_cost, evaluation_cost;
    bool lockstep, deterministic, one_host, shared, refine, trace_parameters;
    bool tree;          /* the center has two levels */
    uint32_t placement; /* see session_facts */
    bool loses_workers; /* the run can go on without one */
    int exchange_bits;  /* 0 to suit the link */
    double timeout, host_share;
    int64_t tau; /* 0 where each worker follows the cost that it measures */
    bool tau_is_given;
    int64_t least_tau;
    int64_t longest_tau;           /* these two: of an automatic tau */
    int64_t fewest_link_exchanges; /* of a host in the tree, over the run */
    double alpha;
    int64_t eval_every; /* 0 if it is left to the engine */
    double max_time;    /* infinite if there is none */
    bool cools;         /* the learning rate falls as max_time runs out */
} session_config;

/* What the options do not say. */
typedef struct session_facts {
    int ranks, hosts;
    uint32_t placement; /* a hash of which rank is on which host */
    bool may_lose_workers;
    bool lr_is_chosen; /* by us, and not by the user */
    progress start;
} session_facts;

/* The settings must have optimizer, lr, and epochs or steps (with both, the shorter holds), and batch if the
 * objective has rows. They get the choices of method, center, alpha, tau, transport and warm-up. */
session_config session_config_resolve(settings *s, const objective *problem, const session_facts *facts,
                                      error *err);

static inline bool refines(const settings *s) { return s->has.refine && s->refine[0] == 'y'; }

/* The name of the way that exchanges travel. */
const char *transport_name(const session_config *config);

/* The share of a free worker's time that the automatic tau gives to exchanges. It follows the square of the
 * part of all progress that a worker misses between them, which is that of the others. */
static inline double exchange_share(int workers)
{
    double missed = 1 - 1 / (double)(workers > 1 ? workers : 2);
    return 0.1 * missed * missed;
}
