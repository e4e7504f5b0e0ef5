/* A step here is what one row does to a feature: its gradient's multiplier. The constants did best on
 * generated ratings of 300 to 5,000 users, with 20 to 330 ratings each and noise of 0.3 to 1.2. */
#include "train/factors/steps.h"

#include "base/memory.h"
#include "engine/config.h"
#include "kernel/exchange.h"
#include <string.h>

/* At an effort of 1, the peak step times the epochs is VECTOR_TOTAL / n^(3/4) for a vector that n rows have,
 * and BIAS_TOTAL / n for its bias. For a rare feature it levels off at so many steps of Newton's method. */
static const double VECTOR_TOTAL = 50, BIAS_TOTAL = 32, NEWTON_STEPS = 6;

/* A usual step stays this many times under the steady one. Closer to it, 8 workers lost 0.3% of
 * RMSE. */
static const double STEADY_MARGIN = 3;

/* From a small start the strong directions grow first, which restrains the weak ones as a penalty would. */
static const double START_DEVIATION = 0.01;

/* The loss of a rare class is flat, but the few rows of that class pull as hard as any. */
static const double LEAST_CURVATURE = 0.1, MOST_CURVATURE = 0.25;

static const double ADAM_RATE = 0.01, ADAGRAD_RATE = 0.1, ADAPTIVE_EPOCHS = 8;

enum { LARGEST_BATCH = 64, SMALLEST_BATCH = 8, BATCH_ENTRIES = 1024, FEWEST_EPOCH_STEPS = 16 };

/* Of a vector or a bias. */
typedef struct step_sizes {
    double charge; /* its penalty, shared out among its rows */
    double total;  /* the peak step times the epochs, at an effort of 1 */
    double steady; /* the longest step that does not overshoot */
} step_sizes;

/* What the sizes of all features go by. */
typedef struct step_rules {
    const feature_usage *usage;
    size_t features;
    double curvature, heaviest; /* the second is what weights of rows and classes multiply the first by */
    double l2, bias_l2, batch;
    bool has_vectors;
} step_rules;

double factors_dilution(const settings *s, int workers)
{
    return workers / method_gain(method_for(s, workers), workers);
}

int64_t factors_batch(const feature_usage *usage, int workers)
{
    double cheap = fmax(fmin(BATCH_ENTRIES / usage->entries, LARGEST_BATCH), SMALLEST_BATCH);
    return (int64_t)exp2(floor(log2(fmax(fmin(cheap, usage->rows / workers / FEWEST_EPOCH_STEPS), 1))));
}

double factors_curvature(const problem *prepared)
{
    if (prepared->config.loss != LOSS_LOGISTIC)
        return 1;
    double probability = 1 / (1 + exp(-*prepared->constants));
    return fmax(probability * (1 - probability), LEAST_CURVATURE);
}

static step_rules rules_of(const problem *prepared, const settings *s)
{
    const statistics *facts = prepared->facts;
    const double *of_classes = prepared->class_weights;
    return (step_rules){.usage = &prepared->usage,
                        .features = prepared->config.factors.features,
                        .curvature = factors_curvature(prepared),
                        .heaviest = (of_classes ? fmax(of_classes[0], of_classes[1]) : 1) *
                                    facts->weight_square_mean / (facts->weight_mean * facts->weight_mean),
                        .l2 = s->l2,
                        .bias_l2 = s->bias_l2,
                        .batch = fmin((double)s->batch, prepared->usage.rows),
                        .has_vectors = prepared->config.factors.rank > 0};
}

/* `stiffness` is the loss's curvature along one entry's parameters. A row moves those of all its entries at
 * once, and in a batch a common feature also takes the steps of several rows. */
static step_sizes sizes_of(const step_rules *rules, double rows, double charge, double total,
                           double stiffness)
{
    const feature_usage *usage = rules->usage;
    double in_row = usage->rare_entries, in_batch = (rules->batch - 1) * rows / usage->rows * usage->entries;
    return (step_sizes){charge, 1 / (rules->curvature / total + (stiffness * in_row + charge) / NEWTON_STEPS),
                        1 / (stiffness * rules->heaviest * (in_row + in_batch) + charge)};
}

static step_sizes vector_sizes(const step_rules *rules, size_t j)
{
    const feature_usage *usage = rules->usage;
    double rows = usage->counts[j], root = sqrt(rows), partners = usage->rare_entries - 1;
    step_sizes sizes = sizes_of(rules, rows, rules->l2 * feature_usage_emphasis(usage, rows),
                                VECTOR_TOTAL / (root * sqrt(root * partners)), rules->curvature / 2);
    sizes.steady = 2 / (1 / sizes.steady + sizes.charge); /* a vector's squared length is about a half */
    return sizes;
}

/* The feature after the last is the intercept. */
static step_sizes bias_sizes(const step_rules *rules, size_t j)
{
    const feature_usage *usage = rules->usage;
    bool intercept = j == rules->features;
    double rows = intercept ? usage->rows : usage->counts[j];
    return sizes_of(rules, rows, intercept ? 0 : rules->bias_l2 * usage->rows / rows, BIAS_TOTAL / rows,
                    rules->curvature);
}

/* Over all entries of the training rows. */
typedef struct usual_sizes {
    double total;        /* the mean */
    double steady_steps; /* the root mean square of total / steady */
    double least_steady;
} usual_sizes;

static usual_sizes find_usual_sizes(const step_rules *rules)
{
    step_sizes intercept = bias_sizes(rules, rules->features);
    usual_sizes sums = {intercept.total, 0, intercept.steady};
    double entries = 1;
    for (size_t j = 0; j < rules->features; j++) {
        double rows = rules->usage->counts[j];
        if (rows == 0)
            continue;
        step_sizes sizes = rules->has_vectors ? vector_sizes(rules, j) : bias_sizes(rules, j);
        double steps = sizes.total / sizes.steady;
        entries += rows;
        sums.total += rows * sizes.total;
        sums.steady_steps += rows * steps * steps;
        sums.least_steady = MIN(sums.least_steady, sizes.steady);
    }
    return (usual_sizes){sums.total / entries, sqrt(sums.steady_steps / entries), sums.least_steady};
}

static bool has_paces(const settings *s) { return strcmp(s->precondition, "none") != 0; }

double factors_fewest_epochs(const problem *prepared, const settings *s, double effort)
{
    if (prepared->optimizer.adaptive)
        return ADAPTIVE_EPOCHS * effort * sqrt(fmax(prepared->dilution, 1));
    step_rules rules = rules_of(prepared, s);
    return STEADY_MARGIN * find_usual_sizes(&rules).steady_steps * effort * prepared->dilution;
}

double factors_learning_rate(const problem *prepared, const settings *s, double effort, double epochs)
{
    if (prepared->optimizer.adaptive)
        return prepared->optimizer.accumulates ? ADAGRAD_RATE : ADAM_RATE;
    step_rules rules = rules_of(prepared, s);
    usual_sizes usual = find_usual_sizes(&rules);
    double step = usual.total * effort / epochs * (strcmp(s->schedule, "constant") == 0 ? 0.5 : 1);
    if (!has_paces(s))
        step = fmin(step * prepared->dilution, usual.least_steady);
    return step * rules.batch * (1 - prepared->optimizer.momentum);
}

/* The learning rate is that of a usual feature on a lone worker, so it keeps its meaning on any workers. */
static factor_pace *choose_paces(const problem *prepared, const settings *s, error *err)
{
    step_rules rules = rules_of(prepared, s);
    double gain = prepared->dilution / find_usual_sizes(&rules).total,
           usual_step = s->lr / rules.batch / (1 - prepared->optimizer.momentum);
    bool paced = has_paces(s) && !prepared->optimizer.adaptive;
    factor_pace *paces = allocate(rules.features + 1, sizeof *paces, err);
    for (size_t j = 0; paces && j <= rules.features; j++) {
        if (j < rules.features && rules.usage->counts[j] == 0)
            continue;
        step_sizes bias = bias_sizes(&rules, j), vector = j < rules.features ? vector_sizes(&rules, j) : bias;
        paces[j] = (factor_pace){
            paced ? (float)MIN(gain * vector.total, vector.steady / usual_step) : 1, (float)vector.charge,
            paced ? (float)MIN(gain * bias.total, bias.steady / usual_step) : 1, (float)bias.charge};
    }
    return paces;
}

easgd_status factors_build(const problem *prepared, const settings *s, const model_spec *spec, model **out,
                           error *err)
{
    factor_pace *paces = choose_paces(prepared, s, err);
    factor_steps steps = {paces, spec->sparse ? (size_t)prepared->facts->longest_row : spec->inputs,
                          START_DEVIATION / sqrt(prepared->usage.rare_entries - 1),
                          has_paces(s) ? (spec->loss.kind == LOSS_LOGISTIC ? MOST_CURVATURE : 1) : 0};
    if (paces)
        factors_create(spec, &steps, out, err);
    free(paces);
    return err->status;
}

double factors_penalty(const problem *prepared, const settings *s, const void *x)
{
    const factor_shape *of = &prepared->config.factors;
    element_type type = prepared->config.type;
    double sum = 0;
    for (size_t j = 0; j < of->features; j++) {
        const char *vector = (const char *)x + j * of->rank * element_size(type);
        double bias = scalar_get(type, x, of->features * of->rank + j), rows = prepared->usage.counts[j];
        double weight =
            rows > 0 ? rows / prepared->usage.rows * feature_usage_emphasis(&prepared->usage, rows) : 0;
        sum += s->bias_l2 * bias * bias + s->l2 * weight * squared_distance(type, of->rank, vector, NULL);
    }
    return sum / 2;
}
