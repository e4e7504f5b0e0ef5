/* Checking the engine's settings and choosing the missing ones. */
#include "engine/plan.h"

#include "base/memory.h"
#include "engine/run.h"
#include "optim/optimizer.h"
#include <math.h>
#include <string.h>

/* A worker exchanges at least this often in a run, whatever it costs: fewer would cost accuracy. On a convex
 * objective, the workers can drift further before their mean is worse than they are. */
enum { FEWEST_EXCHANGES = 100, FEWEST_CONVEX_EXCHANGES = 32 };

enum { MOST_TRACED_PARAMETERS = 1000 };
static const double MOST_POSITIONS = 4e18;

/* A lone worker has no exchange, but in a deterministic run it settles every tau steps, for a like cost. */
static const double SOLO_SETTLING_SHARE = 0.025;

/* A config for many workers runs on one too, so alpha is checked even where it then goes unused. */
static void choose_alpha(run *r, error *err)
{
    settings *s = &r->s;
    const method *how = r->plan.method;
    bool shared_out = how->synchronous && how->default_alpha > 0, from_rho = s->has.rho && !s->given.alpha;
    double workers = r->plan.workers, limit = shared_out ? 2 / (workers + 1) : 1;
    if (s->given.alpha && s->given.rho)
        fail(err, EASGD_ERR_INPUT,
             "alpha and rho both set the moving rate (alpha = lr x rho); give one of them");
    s->has.rho = from_rho;
    s->has.alpha &= !from_rho;
    if (from_rho || how->default_alpha > 0)
        CHOOSE(s, alpha, from_rho ? s->lr * s->rho : how->default_alpha / (shared_out ? workers : 1));
    r->plan.alpha = s->alpha;
    if (s->alpha >= limit)
        fail(err, EASGD_ERR_INPUT, "alpha%s is %g, but an elastic exchange is stable only below %s%g",
             from_rho ? " = lr x rho" : "", s->alpha, shared_out ? "2/(workers + 1) = " : "", limit);
}

const method *plan_method(const settings *s, int workers)
{
    /* Whoever sets alpha or rho expects the published exchange, and that is the one that solve offers. */
    bool published = s->has.alpha || s->has.rho || s->command == FOR_SOLVE;
    const char *usual_method = workers > 1 ? "easgd" : "sgd", *usual_center = published ? "pull" : "mean";
    return method_named(s->has.method ? s->method : usual_method, s->has.center ? s->center : usual_center);
}

static void choose_method(run *r, error *err)
{
    settings *s = &r->s;
    int workers = r->plan.workers;
    r->plan.method = plan_method(s, workers);
    CHOOSE_TEXT(s, method, r->plan.method->name);
    if (r->plan.method->center)
        CHOOSE_TEXT(s, center, r->plan.method->center);
    if (!r->plan.method->exchange && workers > 1)
        fail(err, EASGD_ERR_INPUT,
             "the method sgd has one worker, but %d ranks make %d; use easgd, or fewer ranks", r->world->size,
             workers);
    choose_alpha(r, err);
}

static int64_t steps_of_a_worker(const plan *p) { return p->total / p->batch / p->workers; }

int64_t longest_automatic_tau(const run *r)
{
    const plan *p = &r->plan;
    /* The center's own momentum takes many exchanges to die down, and a convex fit needs it to. */
    double fewest =
        r->goal->convex ? FEWEST_CONVEX_EXCHANGES / (1 - p->method->outer_momentum) : FEWEST_EXCHANGES;
    int64_t longest = MAX(1, steps_of_a_worker(p) / llround(fewest));
    return p->method->most_tau ? MIN(longest, p->method->most_tau) : longest;
}

/* Where the clock cannot be asked: the tau that keeps exchanges to their share, by rough costs in ns. */
static int64_t estimate_tau(const run *r)
{
    if (r->goal->row_cost == 0)
        return r->plan.method->least_tau;
    double exchange = 100 + (r->plan.one_host ? 0.06 : 1.0) * (double)vector_bytes(r);
    double share = r->plan.method->exchange ? lockstep_exchange_share(r->plan.workers) : SOLO_SETTLING_SHARE;
    double step = 50 + r->goal->row_cost * (double)r->plan.batch;
    int64_t affordable = (int64_t)ceil(exchange / step * (1 / share - 1));
    int64_t least = r->plan.method->least_tau, longest = longest_automatic_tau(r);
    /* Only plain steps on a convex objective bear an outer momentum at any tau. */
    bool plain = r->goal->convex && r->s.momentum == 0 && !r->s.has.epsilon;
    return MAX(plain ? 1 : least, MIN(MAX(affordable, least), longest));
}

static void choose_tau(run *r)
{
    settings *s = &r->s;
    if (r->plan.lockstep && r->plan.method->exchange)
        CHOOSE(s, tau, estimate_tau(r));
    r->plan.tau = !r->plan.method->exchange ? estimate_tau(r) : s->has.tau ? s->tau : 0;
}

static void choose_transport(run *r, error *err)
{
    comm host = comm_split_host(r->world);
    r->plan.one_host = host.size == r->world->size;
    comm_free(&host);
    CHOOSE_TEXT(&r->s, transport, r->plan.one_host ? "shared" : "rma");
    r->plan.shared = strcmp(r->s.transport, "shared") == 0;
    if (r->plan.shared && !r->plan.one_host)
        fail(err, EASGD_ERR_INPUT, "the transport shared needs all ranks on one host; use rma");
}

static void check_stopping(run *r, error *err)
{
    settings *s = &r->s;
    if (s->trace_parameters && stored_size(r->goal) > MOST_TRACED_PARAMETERS)
        fail(err, EASGD_ERR_INPUT, "trace-parameters records up to %d parameters, but there are %zu",
             MOST_TRACED_PARAMETERS, stored_size(r->goal));
    if (s->has.min_change)
        CHOOSE(s, eval_every, s->window);
    if (s->has.patience)
        CHOOSE(s, eval_every, MAX(1, divide_up(r->goal->rows, r->plan.batch)));
}

easgd_status plan_make(run *r, error *err)
{
    settings *s = &r->s;
    r->plan.workers = engine_workers(r->world);
    r->plan.batch = r->goal->rows > 0 ? MIN(s->batch, r->goal->rows) : 1;
    optimizer_resolve(s, err);
    choose_transport(r, err);
    choose_method(r, err);
    s->has.transport &= s->given.transport || method_has_window(r->plan.method);
    check_stopping(r, err);
    /* Free workers that run one after another would each fill a window of min-change with the same descent.
     */
    r->plan.lockstep =
        s->deterministic || s->has.min_change || r->plan.method->synchronous || r->plan.workers == 1;
    return err->status;
}

easgd_status plan_length(run *r, error *err)
{
    settings *s = &r->s;
    bool by_epochs = s->has.epochs && r->goal->rows > 0;
    double epochs_end = by_epochs ? ceil(s->epochs * (double)r->goal->rows * (1 - 1e-14)) : INFINITY;
    double steps_end = s->has.steps ? (double)s->steps * (double)r->plan.batch : INFINITY;
    if (!by_epochs && !s->has.steps)
        return fail(err, EASGD_ERR_INPUT, "epochs needs the option rows; without it, set steps");
    if (fmin(epochs_end, steps_end) > MOST_POSITIONS)
        return fail(err, EASGD_ERR_INPUT, "the run would use more than %g rows; lower epochs or steps",
                    MOST_POSITIONS);
    int64_t total = (int64_t)fmin(epochs_end, MOST_POSITIONS);
    if (steps_end <= MOST_POSITIONS)
        total = MIN(total, r->at.samples + (s->steps - r->at.steps) * r->plan.batch);
    r->plan.total = MAX(total, r->at.dealt);
    r->plan.rates = schedule_from(s, (double)steps_of_a_worker(&r->plan));
    choose_tau(r);
    return EASGD_OK;
}

const char *plan_transport(const plan *p)
{
    if (!p->method->exchange)
        return "none";
    return p->method->synchronous ? "allreduce" : p->shared ? "shared" : "rma";
}
