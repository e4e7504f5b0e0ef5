/* Checking the engine's settings and choosing the missing ones. */
#include "engine/config.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

/* A worker exchanges at least this often in a run, whatever it costs: fewer would cost accuracy. On a convex
 * objective, the workers can drift further before their mean is worse than they are. Past a few workers, the
 * first grows in proportion to them. */
enum { FEWEST_EXCHANGES = 100, FEWEST_CONVEX_EXCHANGES = 32, FEW_WORKERS = 8 };

/* SOAP steps as far in every direction as it can bear, and the delay of frequent exchanges unsettles it. */
enum { LEAST_MATRIX_TAU = 8 };

enum { MOST_TRACED_PARAMETERS = 1000 };
static const double MOST_POSITIONS = 4e18, USUAL_TIMEOUT = 60;

/* A lone worker has no exchange, but in a deterministic run it flushes every tau steps, for a like cost. */
static const double SOLO_FLUSH_SHARE = 0.025;

/* In lockstep, results at equal epochs count for more than seconds. The time for exchanges grows with the
 * workers, and equals that for steps at this many. */
static const double BALANCED_WORKERS = 16;

/* A config for many workers runs on one too, so alpha is checked even where it then goes unused. */
static double choose_alpha(settings *s, const method *how, double workers, error *err)
{
    bool shared_out = how->synchronise && how->default_alpha > 0, from_rho = s->has.rho && !s->given.alpha;
    double limit = shared_out ? 2 / (workers + 1) : 1;
    if (s->given.alpha && s->given.rho)
        fail(err, EASGD_ERR_INPUT,
             "alpha and rho both set the moving rate (alpha = lr x rho); give one of them");
    s->has.rho = from_rho;
    s->has.alpha &= !from_rho;
    if (from_rho || how->default_alpha > 0)
        CHOOSE(s, alpha, from_rho ? s->lr * s->rho : how->default_alpha / (shared_out ? workers : 1));
    if (s->alpha >= limit)
        fail(err, EASGD_ERR_INPUT, "alpha%s is %g, but an elastic exchange is stable only below %s%g",
             from_rho ? " = lr x rho" : "", s->alpha, shared_out ? "2/(workers + 1) = " : "", limit);
    return s->alpha;
}

static void choose_transport(settings *s, const session_facts *facts, session_config *config, error *err)
{
    bool suits_tree = config->method == &method_easgd && !s->has.min_change;
    CHOOSE_TEXT(s, transport, facts->hosts == 1 ? "shared" : suits_tree ? "tree" : "rma");
    config->shared = strcmp(s->transport, "shared") == 0;
    config->tree = strcmp(s->transport, "tree") == 0 && config->workers > 1;
    config->loses_workers = facts->may_lose_workers && !config->lockstep && (config->shared || config->tree);
    config->exchange_bits = s->has.exchange_bits ? (int)strtol(s->exchange_bits, NULL, 10) : 0;
    if (config->shared && facts->hosts > 1)
        fail(err, EASGD_ERR_INPUT, "the transport shared needs all ranks on one host; use tree or rma");
    if (config->tree && !suits_tree)
        fail(err, EASGD_ERR_INPUT,
             "the transport tree needs the method easgd with the center mean, and no min-change");
    if (config->exchange_bits % 32 && !config->tree && facts->hosts > 1 && config->workers > 1)
        fail(err, EASGD_ERR_INPUT, "exchange-bits needs the transport tree; this run rounds nothing");
    /* Across hosts, a pause costs too much to make one that nobody asked for. */
    if (config->tree && !s->given.eval_every)
        s->has.eval_every = false;
    config->eval_every = s->has.eval_every ? s->eval_every : 0;
    s->has.transport = s->given.transport || config->method->update_stripe;
}

static void choose_exchange(settings *s, const session_facts *facts, session_config *config, error *err)
{
    const method *how = config->method = method_for(s, config->workers);
    /* Free workers that run one after another would each fill a window of min-change with the same descent.
     */
    config->lockstep = s->deterministic || s->has.min_change || how->synchronise || config->workers == 1;
    choose_transport(s, facts, config, err);
    CHOOSE_TEXT(s, method, how->name);
    if (how->center)
        CHOOSE_TEXT(s, center, how->center);
    if (!method_exchanges(how) && config->workers > 1)
        fail(err, EASGD_ERR_INPUT,
             "the method sgd has one worker, but %d ranks make %d; use easgd, or fewer ranks", facts->ranks,
             config->workers);
    config->alpha = choose_alpha(s, how, config->workers, err);
}

static int64_t count_positions(const settings *s, const session_config *config, const progress *start,
                               error *err)
{
    bool by_epochs = s->has.epochs && config->rows > 0;
    double epochs_end = by_epochs ? ceil(s->epochs * (double)config->rows * (1 - 1e-14)) : INFINITY;
    double steps_end = s->has.steps ? (double)s->steps * (double)config->batch : INFINITY;
    if (!by_epochs && !s->has.steps)
        fail(err, EASGD_ERR_INPUT, "epochs needs the option rows; without it, set steps");
    if (fmin(epochs_end, steps_end) > MOST_POSITIONS)
        fail(err, EASGD_ERR_INPUT, "the run would use more than %g rows; lower epochs or steps",
             MOST_POSITIONS);
    int64_t total = (int64_t)fmin(epochs_end, MOST_POSITIONS);
    if (steps_end <= MOST_POSITIONS)
        total = MIN(total, start->samples + (s->steps - start->steps) * config->batch);
    return MAX(total, start->assigned);
}

/* Where the clock cannot be asked: the tau that keeps exchanges to their share, by rough costs in ns. */
static int64_t estimate_tau(const session_config *config, bool convex)
{
    int64_t least = MAX(config->method->least_tau, config->least_tau);
    if (config->row_cost == 0)
        return least;
    double exchange = 100 + (config->one_host || config->tree ? 0.06 : 1.0) * (double)config->bytes;
    double share = method_exchanges(config->method) ? config->workers / (config->workers + BALANCED_WORKERS)
                                                    : SOLO_FLUSH_SHARE;
    double step = 50 + config->row_cost * (double)config->batch;
    int64_t affordable = (int64_t)ceil(exchange / step * (1 / share - 1));
    /* Only plain steps on a convex objective bear an outer momentum at any tau. */
    bool plain = convex && config->optimizer.momentum == 0 && !config->optimizer.adaptive;
    return MAX(plain ? 1 : least, MIN(MAX(affordable, least), config->longest_tau));
}

/* The more hosts there are, the less of their progress survives a late averaging. A host with rows of its own
 * also pulls toward their optimum. */
static int64_t fewest_link_exchanges(int hosts, double host_share)
{
    enum { FOR_EACH_PAIR = 32, WITH_OWN_ROWS = 200, ENOUGH = 512 };
    int64_t least = host_share > 0 && host_share < 1 ? WITH_OWN_ROWS : FOR_EACH_PAIR;
    return MAX(least, MIN((int64_t)FOR_EACH_PAIR * hosts * (hosts - 1) / 2, ENOUGH));
}

static void choose_tau(settings *s, bool convex, session_config *config)
{
    const method *how = config->method;
    /* The center's own momentum takes many exchanges to die down, and a convex fit needs it to. */
    double fewest = convex ? FEWEST_CONVEX_EXCHANGES / (1 - how->outer_momentum)
                           : FEWEST_EXCHANGES * fmax(1, (double)config->workers / FEW_WORKERS);
    config->longest_tau =
        MIN(MAX(1, config->steps_each / llround(fewest)), how->most_tau ? how->most_tau : INT64_MAX);
    config->least_tau = config->optimizer.by_matrices ? MIN(LEAST_MATRIX_TAU, config->longest_tau) : 1;
    if (config->lockstep && method_exchanges(how))
        CHOOSE(s, tau, estimate_tau(config, convex));
    config->tau = !method_exchanges(how) ? estimate_tau(config, convex) : s->has.tau ? s->tau : 0;
}

static stopping_config choose_stopping(const settings *s, const objective *problem,
                                       const session_config *config)
{
    return (stopping_config){
        .target_loss = s->has.target_loss ? s->target_loss : NAN,
        .target_accuracy = s->has.target_accuracy ? s->target_accuracy : NAN,
        .min_change = s->has.min_change ? s->min_change : 0,
        .window = s->window,
        .patience =
            s->has.patience ? (int64_t)fmin((double)s->patience * (double)config->rows, MOST_POSITIONS) : 0,
        .holds_out = problem->holds_out,
        .total = config->total,
        .warmup_steps = config->learning_rates.warmup * (double)config->total / (double)config->batch,
        .baseline_loss = problem->baseline_loss,
        .learning_rate = s->lr};
}

session_config session_config_resolve(settings *s, const objective *problem, const session_facts *facts,
                                      error *err)
{
    if (s->has.min_change)
        CHOOSE(s, eval_every, s->window);
    session_config config = {.type = problem->type,
                             .size = problem->size,
                             .bytes = problem->size * element_size(problem->type),
                             .optimizer = optimizer_resolve(s, err),
                             .workers = workers_among(facts->ranks),
                             .rows = problem->rows,
                             .batch = problem->rows > 0 ? MIN(s->batch, problem->rows) : 1,
                             .row_cost = problem->row_cost,
                             .evaluation_cost = problem->evaluation_cost,
                             .deterministic = s->deterministic,
                             .one_host = facts->hosts == 1,
                             .placement = facts->placement,
                             .tau_is_given = s->given.tau,
                             .refine = refines(s),
                             .trace_parameters = s->trace_parameters,
                             .timeout = s->has.timeout ? s->timeout : USUAL_TIMEOUT,
                             .host_share = problem->host_share,
                             .fewest_link_exchanges =
                                 fewest_link_exchanges(facts->hosts, problem->host_share),
                             .max_time = s->has.max_time ? s->max_time : INFINITY,
                             .cools = s->has.max_time && !s->deterministic && facts->lr_is_chosen};
    config.streamed_steps = problem->span_rows > 0 ? MAX(1, problem->span_rows / config.batch) : 0;
    choose_exchange(s, facts, &config, err);
    if (config.optimizer.by_matrices && problem->matrix_count == 0)
        fail(err, EASGD_ERR_INPUT,
             "the optimizer %s needs the weight matrices of a built-in network; use adam", s->optimizer);
    if (s->trace_parameters && stored_size(problem) > MOST_TRACED_PARAMETERS)
        fail(err, EASGD_ERR_INPUT, "trace-parameters records up to %d parameters, but there are %zu",
             MOST_TRACED_PARAMETERS, stored_size(problem));
    config.total = count_positions(s, &config, &facts->start, err);
    config.steps_each = config.total / config.batch / config.workers;
    config.learning_rates = schedule_from(s, (double)config.steps_each);
    choose_tau(s, problem->convex, &config);
    config.stopping = choose_stopping(s, problem, &config);
    return config;
}

const char *transport_name(const session_config *config)
{
    if (!method_exchanges(config->method))
        return "none";
    return config->method->synchronise ? "allreduce"
           : config->shared            ? "shared"
           : config->tree              ? "tree"
                                       : "rma";
}
