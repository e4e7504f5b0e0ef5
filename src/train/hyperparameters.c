/* Chooses the batch, the length of the run and the learning rate. docs/defaults.md gives the reasons. */
#include "train/hyperparameters.h"

#include "base/memory.h"
#include "train/networks/table_network.h"
#include <math.h>

/* Nanoseconds, by row_cost_estimate, that a run may take for more than its fewest epochs. */
static const double LINEAR_BUDGET = 1.5e8, NETWORK_BUDGET = 4e9;
static const double CONVOLUTION_SAMPLES = 7e5; /* that a convolutional network learns from */
static const double PROBE_BUDGET = 4e7;        /* for each trial */

/* The rows that the workers' batches add up to even in a short run, and the fewest that fill a worker's
 * tiles. */
static const double LEAST_JOINT_BATCH = 128, LEAST_BATCH = 16;

/* A larger batch saves no time worth having once a step's fixed cost is under this share of its rows' cost.
 */
static const double FIXED_COST_SHARE = 0.03;

/* A longer run gets no larger batch, since it may be stopped early. */
static const double SHORT_RUN_EPOCHS = 5;

/* A learning rate is chosen for a run of at most this many steps. A longer one converges at that learning
 * rate too, and may be stopped long before its end. Under min-change it must also descend within a window, or
 * pass for converged.
 */
static const double LONGEST_HORIZON = 20000, WINDOWS_IN_HORIZON = 20;

/* A shorter run than this many steps decays as much in each, and so less in all. */
static const double SHORTEST_DECAYING_RUN = 1000, FULLY_DECAYING_ROWS = 20000;

static double clamp(double value, double least, double most) { return fmax(least, fmin(value, most)); }

static double member_row_cost(const model_config *config, const statistics *data)
{
    if (model_config_is_factors(config))
        return 15 + (double)data->entries / (double)data->rows * (3 + 0.15 * (double)config->factors.rank);
    if (!model_config_find(config, PARAMETER_FIRST_LAYER))
        return 30 + 0.3 * (double)data->width +
               (config->network.spatial ? 0.02 : 0.05) * config->network.products +
               0.6 * config->network.values;
    double entries = (double)data->entries / (double)data->rows,
           units = (double)model_config_find(config, PARAMETER_FIRST_LAYER)->rows;
    double later_layers = config->network.parameters.values / (double)plan_members(&config->network) -
                          ((double)data->width + 1) * units;
    double miss = (double)data->width * units > 1e5 ? 2 : 0;
    double entry_cost = config->schema.sparse ? 2 + miss + 0.2 * units : 0.3 + 0.03 * units;
    return 30 + 3 * (double)model_config_outputs(config) + entries * entry_cost + 0.04 * later_layers;
}

double row_cost_estimate(const model_config *config, const statistics *data)
{
    return (double)plan_members(&config->network) * member_row_cost(config, data);
}

/* Nanoseconds of the products by which an optimizer reshapes each matrix's gradient. */
static double matrix_cost(const model_config *config)
{
    double sum = 0;
    FOR_EACH_PARAMETER (each, &config->network.parameters)
        if (each->flags & PARAMETER_WEIGHTS)
            sum += 0.07 * (double)parameter_size(each) * (double)MIN(each->rows, each->columns);
    return sum;
}

/* Nanoseconds that a step costs whatever its rows. */
static double fixed_cost(const training_facts *facts)
{
    const model_config *config = facts->config;
    double each = facts->whitened ? 2 + 0.1 * (double)facts->data->width : config->schema.sparse ? 0 : 0.2;
    return 500 + each * config->network.parameters.values +
           (facts->optimizer.by_matrices ? matrix_cost(config) : 0);
}

static double step_cost(const training_facts *facts, double size)
{
    return fixed_cost(facts) +
           fmin(size, (double)facts->data->rows) * row_cost_estimate(facts->config, facts->data);
}

double planned_steps(hyperparameters chosen, int64_t rows, int workers)
{
    double by_epochs =
        chosen.epochs > 0 ? chosen.epochs * (double)rows / (double)MIN(chosen.batch, rows) : INFINITY;
    return fmax(fmin(by_epochs, chosen.steps > 0 ? (double)chosen.steps : INFINITY) / workers, 1);
}

/* The batch that makes steps cheap, if the run has the rows for it. More rows are shared evenly between
 * larger steps and more of them, so a run keeps twice as many steps as their joint batch has rows. */
static double economical_batch(const training_facts *facts, double samples)
{
    double cheap = fixed_cost(facts) / (FIXED_COST_SHARE * row_cost_estimate(facts->config, facts->data));
    double joint = sqrt(fmin(samples, SHORT_RUN_EPOCHS * (double)facts->data->rows) / 2);
    return fmax(fmin(cheap, joint / facts->workers), fmax(LEAST_JOINT_BATCH / facts->workers, LEAST_BATCH));
}

static int64_t choose_batch(const training_facts *facts, double epochs)
{
    const model_config *config = facts->config;
    double workers = facts->workers, rows = (double)facts->data->rows;
    double samples = epochs > 0 ? epochs * rows : INFINITY, size = economical_batch(facts, samples);
    if (facts->whitened)
        size = clamp((double)facts->data->width * (config->schema.sparse ? 2 : 1), 64, 512);
    else if (model_config_is_sparse_linear(config))
        size = 32;
    else if (facts->optimizer
                 .by_matrices) /* its steps gain from rows for longer, and cost more without them */
        size = fmax(fixed_cost(facts) /
                        ((config->network.spatial ? 0.1 : 1) * row_cost_estimate(config, facts->data)),
                    64);
    /* A short run needs enough steps more than it needs quick ones. */
    size = fmin(size, fmax(fmin(samples / 200, rows / 4) / workers, 8));
    return (int64_t)exp2(floor(log2(clamp(size, 1, rows))));
}

/* The largest learning rate at which plain SGD goes down steadily: one over the curvature that a batch of
 * this size can have. With momentum m, the noise of single rows is carried 1 / (1 - m) times as far. */
static double steady_learning_rate(const training_facts *facts, double size)
{
    const curvature *measured = &facts->curvature;
    bool squared = model_config_has_targets(facts->config);
    /* A row cannot push a classifier without bound, but it can a regression; so can an elastic pull. */
    double row = squared ? fmax(measured->heavy_row, measured->longest_row / 2) : measured->mean_row;
    double pull = squared && facts->workers > 1 && facts->optimizer.momentum > 0 ? 2 : 1;
    double noise = size < (double)facts->data->rows
                       ? row / size * facts->heaviest_class / (1 - facts->optimizer.momentum)
                       : 0;
    return 1 / ((squared ? 1 : 0.25) * (pull * measured->largest_eigenvalue + noise) + facts->most_penalty);
}

/* Without a penalty, a classifier gains nothing on new rows from a close approach to its optimum. */
static double budget(const model_config *config, double l2)
{
    if (model_config_is_network(config))
        return NETWORK_BUDGET;
    return !model_config_has_targets(config) && l2 == 0 ? LINEAR_BUDGET / 2 : LINEAR_BUDGET;
}

/* The more parameters a network has for each row, the sooner it learns its rows by heart. One with weights of
 * its own for most rows, as on words, does so in the third epoch. */
static double network_epochs(const training_facts *facts, double epoch, double affordable)
{
    double rows_each = (double)facts->data->rows / facts->config->network.parameters.values;
    if (facts->config->network.spatial)
        return clamp(CONVOLUTION_SAMPLES / (double)facts->data->rows, 3, 60);
    if (facts->config->schema.sparse && rows_each < 0.1)
        return clamp(200 / epoch, 2, 50);
    double wanted = fmax(fmin(2000 / epoch, 300), fmin(8 * sqrt(rows_each), 30));
    return fmax(fmin(wanted, affordable / epoch), fmax(fmin(500, 10 * affordable) / epoch, 5));
}

static double linear_epochs(const training_facts *facts, double size, double epoch, double affordable)
{
    const model_config *config = facts->config;
    double wanted = 10000, needed = 500;
    if (model_config_has_targets(config) && !facts->optimizer.adaptive) {
        wanted = facts->whitened ? 2000 : wanted;
        needed = fmax(facts->whitened ? 50 : needed,
                      30 * (1 - facts->optimizer.momentum) / steady_learning_rate(facts, size));
    }
    wanted = fmax(wanted, 3000 * config->network.parameters.values * epoch / (double)facts->data->rows);
    needed = fmin(needed, fmax(10 * affordable, 20 * epoch));
    return fmax(config->schema.sparse ? 2 : 3, fmax(fmin(wanted, affordable), needed) / epoch);
}

/* An epoch, and what the budget affords, are counted in one worker's steps. */
static double choose_epochs(const training_facts *facts, double size)
{
    double rows = (double)facts->data->rows, workers = facts->workers;
    double epoch = rows / fmin(size, rows) / workers;
    double affordable = budget(facts->config, facts->optimizer.l2) / sqrt(workers) / step_cost(facts, size);
    return round(model_config_is_network(facts->config) ? network_epochs(facts, epoch, affordable)
                                                        : linear_epochs(facts, size, epoch, affordable));
}

/* What a learning rate of SGD that is stable for the workers' mean is divided by. Steps that are summed
 * overshoot together, all those between two exchanges, since none has seen another worker's. Momentum carries
 * them further, which only a loss that flattens forgives: a network's always, a convex one for single steps.
 */
static double overshoot(const training_facts *facts)
{
    if (!facts->method.sums_workers || facts->workers == 1)
        return facts->method.gain;
    double steps = facts->method.tau;
    bool forgiving =
        !model_config_has_targets(facts->config) && (steps == 1 || model_config_is_network(facts->config));
    return facts->method.gain * steps / (forgiving ? 1 : 1 - facts->optimizer.momentum);
}

/* The same for Adam's kind, whose steps are bounded. In a network they are mostly noise, which an outer
 * momentum magnifies by only the root of its gain. */
static double adaptive_overshoot(const training_facts *facts)
{
    bool noisy = model_config_is_network(facts->config) && facts->method.outer_momentum;
    return noisy ? sqrt(facts->method.gain) : facts->method.gain;
}

/* A step moves a unit's sum by about the learning rate times its inputs, so wide layers need a lower one. So
 * does a long run, whose end is spent on smaller errors. */
static double decayed_learning_rate(const training_facts *facts, double steps)
{
    double width = 1;
    FOR_EACH_PARAMETER (each, &facts->config->network.parameters)
        if (!(each->flags & PARAMETER_FIRST_LAYER))
            width = fmax(width, (double)each->columns);
    double rate = facts->optimizer.by_matrices ? 0.04 * fmin(1, 256 / width) : 0.02 * fmin(1, 128 / width);
    return rate * fmin(1, pow(steps / 2000, -0.25));
}

/* An adaptive optimizer moves each parameter by about the learning rate, whatever the gradient. */
static double adaptive_learning_rate(const training_facts *facts, double steps)
{
    const model_config *config = facts->config;
    bool accumulates = facts->optimizer.accumulates;
    double size =
        sqrt(facts->curvature.mean_row * (double)facts->data->rows / ((double)facts->data->entries + 1));
    if (config->network.spatial)
        return (accumulates ? 0.03 : facts->optimizer.by_matrices ? 0.01 : 0.003);
    if (plan_embeds(&config->network))
        return (accumulates ? 10 : 1) * table_network_learning_rate(facts->data, facts->workers);
    if (facts->optimizer.weight_decay > 0 && model_config_is_network(config) && !config->schema.sparse &&
        (facts->optimizer.by_matrices || model_config_has_targets(config)))
        return decayed_learning_rate(facts, steps) / fmax(size / 2, 1);
    if (model_config_is_network(config))
        return (accumulates ? 10 : 1) *
               (config->network.parameters.values < 20000 && !config->schema.sparse ? 0.01 : 0.003) /
               fmax(size / 2, 1);
    double reach = (model_config_has_targets(config) ? 1 : 4) / sqrt(facts->curvature.mean_row);
    return accumulates ? reach : reach * 10 / sqrt(steps + 1000);
}

/* The steady rate, allowing for how the method moves the center. */
static double steady_learning_rate_of_method(const training_facts *facts, double size)
{
    double gain = facts->method.gain, excess = overshoot(facts);
    /* Over plain steps, an outer momentum acts as the workers' own would: on the noise, not the curvature. */
    if (facts->method.outer_momentum && facts->optimizer.momentum == 0)
        return steady_learning_rate(facts, size / gain);
    /* Steps that overshoot together average their noise, as one step on all their rows would. */
    return fmin(steady_learning_rate(facts, size) / gain,
                steady_learning_rate(facts, size * (excess / gain)) / excess);
}

static double linear_learning_rate(const training_facts *facts, double size, double steps)
{
    bool squared = model_config_has_targets(facts->config);
    double learning_rate = steady_learning_rate_of_method(facts, size);
    /* A classifier's loss flattens as it learns. What one worker alone has met is diluted in the center. */
    if (!squared && model_config_is_sparse_linear(facts->config) && !facts->whitened)
        learning_rate *= facts->workers > 1 ? 2.5 : 1;
    else if (!squared)
        learning_rate *= facts->workers > 1 ? 2.4 : 2;
    /* Past the learning rate that brings the least curved direction to rest, more only adds noise. */
    double least_curvature = facts->whitened ? (squared ? 1 : 0.01) : facts->least_penalty;
    return least_curvature > 0 ? fmin(learning_rate, 60 * (1 - facts->optimizer.momentum) /
                                                         (least_curvature * steps * facts->method.gain))
                               : learning_rate;
}

/* A network that classifies flattens itself to suit the learning rate, and does best well above the steady
 * rate of all workers' rows together. */
static double network_learning_rate(const training_facts *facts, double size)
{
    /* The rows' curvature says little of a network that does not start by weighing them. */
    if (!model_config_find(facts->config, PARAMETER_FIRST_LAYER))
        return (model_config_has_targets(facts->config) ? 0.02 / (double)model_config_outputs(facts->config)
                                                        : 0.3) *
               (1 - facts->optimizer.momentum);
    double learning_rate =
        model_config_has_targets(facts->config)
            ? 0.5 * steady_learning_rate(facts, size) / (double)model_config_outputs(facts->config)
            : 6 * steady_learning_rate(facts, size * facts->workers);
    /* The noise that it can bear sets a limit that grows as the root of the joint batch, up to a point. */
    double most = fmin(0.8 * sqrt(size * facts->workers / 128), 1.3);
    return fmin(learning_rate, most * (1 - facts->optimizer.momentum));
}

double two_digits(double value)
{
    double digits = 1 - floor(log10(value));
    return digits > 0 ? round(value * pow(10, digits)) / pow(10, digits) : round(value);
}

static double choose_learning_rate(hyperparameters chosen, const training_facts *facts)
{
    double steps = fmin(planned_steps(chosen, facts->data->rows, facts->workers), LONGEST_HORIZON),
           size = (double)chosen.batch;
    if (facts->window > 0)
        steps = fmin(steps, WINDOWS_IN_HORIZON * (double)facts->window / facts->workers);
    double learning_rate =
        facts->optimizer.adaptive ? adaptive_learning_rate(facts, steps) / adaptive_overshoot(facts)
        : model_config_is_network(facts->config) ? network_learning_rate(facts, size) / overshoot(facts)
                                                 : linear_learning_rate(facts, size, steps);
    /* A learning rate that never falls leaves its noise in the result. */
    return two_digits(facts->constant_schedule ? learning_rate / 4 : learning_rate);
}

/* What counts is how often in a run the weights forget their past: learning rate x decay x steps. A fit that
 * is to be precise can afford little of that, and so can one on few rows, which stops early instead. */
static double choose_weight_decay(hyperparameters chosen, const training_facts *facts)
{
    if (!model_config_is_network(facts->config) || facts->optimizer.weight_decay == 0)
        return 0;
    double steps = fmax(planned_steps(chosen, facts->data->rows, facts->workers), SHORTEST_DECAYING_RUN);
    bool precise = facts->optimizer.by_matrices && !facts->config->network.spatial;
    double forgetting = (precise ? 0.3 : 2) * fmin(1, sqrt((double)facts->data->rows / FULLY_DECAYING_ROWS));
    return two_digits(forgetting / (chosen.learning_rate * facts->method.gain * steps));
}

hyperparameters hyperparameters_choose(hyperparameters given, const training_facts *facts)
{
    bool quick = table_network_learns_quickly(&facts->config->network);
    hyperparameters chosen = given;
    if (given.batch == 0)
        chosen.batch =
            quick ? table_network_batch(facts->data, facts->workers) : choose_batch(facts, given.epochs);
    if (given.steps == 0 && given.epochs == 0)
        chosen.epochs =
            quick ? table_network_epochs(facts->data) : choose_epochs(facts, (double)chosen.batch);
    if (given.learning_rate == 0) {
        chosen.learning_rate = choose_learning_rate(chosen, facts);
        chosen.weight_decay = choose_weight_decay(chosen, facts);
    }
    return chosen;
}

int64_t probe_steps(hyperparameters chosen, const training_facts *facts)
{
    if (model_config_is_network(facts->config) ||
        (model_config_has_targets(facts->config) && !facts->optimizer.adaptive))
        return 0;
    /* The one worker of a probe would find a learning rate that the method cannot bear. */
    if (facts->method.gain > 1)
        return 0;
    double run = planned_steps(chosen, facts->data->rows, facts->workers),
           cost = step_cost(facts, (double)chosen.batch);
    double steps = fmin(fmin(run, fmax(run / 4, 1000)), PROBE_BUDGET / cost);
    double scoring = (double)facts->data->rows * row_cost_estimate(facts->config, facts->data) / 2;
    return steps >= run / 8 && steps >= 5 && scoring <= PROBE_BUDGET / 4 ? (int64_t)steps : 0;
}

hyperparameters hyperparameters_after_probe(hyperparameters chosen, double l2, double learning_rate,
                                            double last_gain)
{
    chosen.learning_rate = two_digits(learning_rate);
    if (l2 > 0 && last_gain > 0.02)
        chosen.epochs *= last_gain > 0.06 ? 6 : 2;
    return chosen;
}
