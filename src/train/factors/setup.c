/* Between the options and a factorisation machine. */
#include "train/factors/setup.h"

#include "base/memory.h"
#include "engine/config.h"
#include "train/factors/steps.h"
#include "train/factors/trials.h"
#include "train/resolve.h"
#include <string.h>

/* For each unit of effort. More epochs of shorter steps gained under 0.2% of RMSE on generated ratings. */
static const double USUAL_EPOCHS = 5, MOST_EPOCHS = 1000;

/* The trials of a run whose length and learning rate are given stay within these efforts. */
static const double LEAST_EFFORT = 0.25, MOST_EFFORT = 8;

static void refuse_options(const settings *s, error *err)
{
    const struct {
        const char *name;
        bool given;
    } options[] = {{"--hidden", s->has.hidden},
                   {"--layers", s->has.layers},
                   {"--activation", s->given.activation},
                   {"--shape", s->has.shape},
                   {"--augment", s->has.augment && strcmp(s->augment, "none") != 0},
                   {"--refine", refines(s)},
                   {"--precondition full", s->has.precondition && strcmp(s->precondition, "full") == 0},
                   {"--weight-decay", s->given.weight_decay}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].given)
            fail(err, EASGD_ERR_INPUT, "%s does not apply to --model factors", options[i].name);
}

static void check_labels(const settings *s, const schema *columns, error *err)
{
    size_t classes = columns->classes.count;
    if (label_count(columns->layout) > 1)
        fail(err, EASGD_ERR_INPUT, "--model factors predicts one target, but there are %zu",
             label_count(columns->layout));
    else if (columns->labels == LABELS_CLASSES && classes != 2)
        fail(err, EASGD_ERR_INPUT,
             "--model factors predicts a number or one of two classes, but the labels name %zu class%s; see "
             "--target and --label-kind",
             classes, classes == 1 ? "" : "es");
    else if (columns->labels == LABELS_CLASSES && s->has.loss)
        fail(err, EASGD_ERR_INPUT, "--loss needs numbers to predict, but the labels are classes");
}

easgd_status factors_choose_model(settings *s, problem *prepared, const model_config *earlier, error *err)
{
    model_config *config = &prepared->config;
    const schema *columns = dataset_schema(prepared->data);
    refuse_options(s, err);
    check_labels(s, columns, err);
    if (prepared->start)
        CHOOSE(s, factor_rank, (int64_t)earlier->factors.rank);
    if (prepared->start && (size_t)s->factor_rank != earlier->factors.rank)
        fail(err, EASGD_ERR_INPUT, "%s has the rank %zu; leave --rank out to keep it", s->warm_start,
             earlier->factors.rank);
    if (failed(err) || schema_copy(columns, &config->schema, err) != EASGD_OK)
        return err->status;
    config->loss = columns->labels == LABELS_CLASSES ? LOSS_LOGISTIC
                   : s->has.loss                     ? (loss_kind)text_find(loss_names, LOSS_COUNT, s->loss)
                                                     : LOSS_SQUARED;
    CHOOSE_TEXT(s, precision, element_name(ELEMENT_F32));
    config->type = settings_precision(s);
    if (model_config_plan_factors(config, s->has.factor_rank ? (size_t)s->factor_rank : 1, err) == EASGD_OK)
        resolve_record_model(s, config, err);
    return err->status;
}

static void choose_optimizer(settings *s, problem *prepared, error *err)
{
    CHOOSE_TEXT(s, precondition, "diagonal");
    CHOOSE_TEXT(s, optimizer, implied_optimizer(s, "sgd"));
    prepared->optimizer = optimizer_resolve(s, err);
    if (prepared->optimizer.weight_decay > 0 || prepared->optimizer.by_matrices)
        fail(err, EASGD_ERR_INPUT, "the optimizer %s does not apply to --model factors; use sgd or adam",
             s->optimizer);
}

/* A product of two features cannot take up a change of their scaling, so a warm start keeps its own. */
static void choose_scaling(const settings *s, problem *prepared, model_config *earlier, error *err)
{
    model_config *config = &prepared->config;
    prepared->scaling = (scaling_config){.standardises = scaling_config_of(s).standardises};
    if (!prepared->start) {
        standardise(&prepared->scaling, prepared->facts, config, err);
        return;
    }
    config->shift = earlier->shift;
    config->factor = earlier->factor;
    earlier->shift = earlier->factor = NULL;
    if (config->targets && earlier->targets) {
        target_scaling *now = config->targets, before = *earlier->targets;
        now->huber_delta *= before.factor / now->factor;
        now->shift = before.shift;
        now->factor = before.factor;
    }
}

static double given_epochs(const problem *prepared, const settings *s)
{
    return fmin(s->has.epochs ? s->epochs : INFINITY,
                s->has.steps ? (double)s->steps * (double)s->batch / prepared->usage.rows : INFINITY);
}

/* Every choice is recorded, so a resumed run has nothing left to try. A chosen l2 is never zero. */
static factor_freedom find_freedom(const settings *s)
{
    factor_freedom open = {.rank = !s->has.factor_rank,
                           .bias_l2 = !s->has.bias_l2,
                           .effort = !s->has.lr || length_is_automatic(s)};
    open.l2 = !s->given.l2 && s->l2 == 0 && (open.rank || open.bias_l2 || open.effort);
    return open;
}

static double three_digits(double value)
{
    double scale = pow(10, 2 - floor(log10(value)));
    return isfinite(scale) ? round(value * scale) / scale : value;
}

static void record_choice(settings *s, problem *prepared, factor_choice choice, factor_freedom open)
{
    CHOOSE(s, factor_rank, (int64_t)choice.rank);
    CHOOSE(s, bias_l2, three_digits(choice.bias_l2));
    s->l2 = open.l2 ? three_digits(choice.l2) : s->l2;
    model_config_set_rank(&prepared->config, choice.rank);
    if (length_is_automatic(s)) {
        double epochs = s->has.lr && !prepared->optimizer.adaptive
                            ? factors_learning_rate(prepared, s, choice.effort, 1) / s->lr
                            : USUAL_EPOCHS * choice.effort;
        CHOOSE(s, epochs,
               ceil(fmin(fmax(epochs, factors_fewest_epochs(prepared, s, choice.effort)), MOST_EPOCHS)));
    }
    CHOOSE(s, lr, three_digits(factors_learning_rate(prepared, s, choice.effort, given_epochs(prepared, s))));
}

easgd_status factors_choose_settings(const comm *world, settings *s, problem *prepared, model_config *earlier,
                                     int workers, const logger *logs, error *err)
{
    choose_optimizer(s, prepared, err);
    choose_scaling(s, prepared, earlier, err);
    if (comm_agree(world, err) != EASGD_OK ||
        feature_usage_measure(world, prepared->data, &prepared->config, &prepared->usage, err) != EASGD_OK)
        return err->status;
    prepared->dilution = factors_dilution(s, workers);
    CHOOSE(s, batch, factors_batch(&prepared->usage, workers));
    factor_freedom open = find_freedom(s);
    factor_choice given = {prepared->config.factors.rank, s->l2, s->bias_l2, 1};
    if (!open.effort && !prepared->optimizer.adaptive)
        given.effort =
            fmin(fmax(s->lr / factors_learning_rate(prepared, s, 1, given_epochs(prepared, s)), LEAST_EFFORT),
                 MOST_EFFORT);
    factor_choice choice = factors_try(world, prepared, s, given, open, logs, err);
    if (!failed(err))
        record_choice(s, prepared, choice, open);
    return err->status;
}

void factors_announce(const problem *prepared, const settings *s, const logger *logs)
{
    const model_config *config = &prepared->config;
    log_note(logs, "Model: factors of rank %zu for %zu features, %.0f parameters in %s, bias-l2 %g",
             config->factors.rank, config->factors.features, config->network.parameters.values,
             element_name(config->type), s->bias_l2);
}
