/* Between the options and the automatic settings. */
#include "train/resolve.h"

#include "engine/config.h"
#include "engine/methods/method.h"
#include "train/early_stopping.h"
#include <math.h>
#include <string.h>

static const char *const precondition_names[] = {
    [PRECONDITION_NONE] = "none", [PRECONDITION_DIAGONAL] = "diagonal", [PRECONDITION_FULL] = "full"};

void resolve_check(const settings *s, error *err)
{
    bool validates = s->validate.count > 0 || s->holdout > 0;
    if (s->validate.count > 0 && s->holdout > 0)
        fail(err, EASGD_ERR_INPUT, "--validate and --holdout both give validation data; use one of them");
    if (s->has.patience && s->stop_holdout > 0)
        fail(err, EASGD_ERR_INPUT, "--patience and --stop-holdout both say when to stop; use one of them");
    if (!validates && (s->has.patience || s->has.target_accuracy))
        fail(err, EASGD_ERR_INPUT, "--%s needs validation data; add --holdout 0.1 or --validate FILE",
             s->has.patience ? "patience" : "target-accuracy");
}

static bool model_is(const settings *s, const char *name) { return s->has.model && !strcmp(s->model, name); }

label_kind resolve_labels(const settings *s)
{
    if (model_is(s, "linear"))
        return LABELS_TARGETS;
    bool classes = model_is(s, "logistic") || model_is(s, "softmax") || s->has.class_weights;
    return classes ? LABELS_CLASSES : LABELS_AUTOMATIC;
}

easgd_status resolve_warm_start(settings *s, const model_config *earlier, error *err)
{
    const count_list *hidden = &earlier->hidden;
    CHOOSE_TEXT(s, model, model_config_name(earlier));
    if (hidden->count)
        CHOOSE(s, hidden, *hidden);
    if (!model_is(s, model_config_name(earlier)))
        return fail(err, EASGD_ERR_INPUT, "the model of %s is %s, so it cannot start a %s model",
                    s->warm_start, model_config_name(earlier), s->model);
    if (s->has.hidden && (s->hidden.count != hidden->count ||
                          memcmp(s->hidden.items, hidden->items, hidden->count * sizeof *hidden->items) != 0))
        return fail(err, EASGD_ERR_INPUT, "%s has other hidden layers; leave --hidden out to keep them",
                    s->warm_start);
    return EASGD_OK;
}

static bool stops_early(const settings *s)
{
    return (s->has.hidden || model_is(s, "mlp")) && s->command == FOR_TRAIN && length_is_automatic(s) &&
           !s->has.patience && !s->has.stop_holdout;
}

int64_t resolve_stopping_rows(const settings *s, int64_t rows)
{
    return stops_early(s) ? early_stopping_rows(rows) : s->stop_holdout;
}

int resolve_folds(const settings *s, int64_t rows) { return stops_early(s) ? early_stopping_folds(rows) : 0; }

static bool is_automatic_linear(const settings *s)
{
    return learning_rate_is_automatic(s) && !s->given.weight_decay && !s->has.hidden;
}

bool l2_is_automatic(const settings *s) { return is_automatic_linear(s) && !s->given.l2; }

easgd_status resolve_model(settings *s, const schema *columns, const statistics *facts, element_type stored,
                           model_config *out, error *err)
{
    model_request given = {s->has.model ? s->model : NULL, s->has.hidden ? &s->hidden : NULL};
    if (architecture_choose(given, columns, facts, out, err) != EASGD_OK)
        return err->status;
    out->type = s->has.precision ? settings_precision(s) : architecture_precision(out, facts, stored);
    CHOOSE_TEXT(s, model, model_config_name(out));
    if (out->hidden.count)
        CHOOSE(s, hidden, out->hidden);
    if (s->command == FOR_TRAIN)
        CHOOSE_TEXT(s, refine,
                    is_automatic_linear(s) && length_is_automatic(s) && !s->has.patience ? "yes" : "no");
    if (refines(s) && out->hidden.count)
        fail(err, EASGD_ERR_INPUT, "--refine is for models without hidden layers");
    if (s->has.target_accuracy && out->loss == LOSS_SQUARED)
        fail(err, EASGD_ERR_INPUT, "--target-accuracy needs classes; for numbers use --target-loss");
    return err->status;
}

static precondition_kind precondition_of(const settings *s)
{
    int kind = PRECONDITION_FULL;
    while (kind > PRECONDITION_NONE && strcmp(s->precondition, precondition_names[kind]) != 0)
        kind--;
    return (precondition_kind)kind;
}

/* Whoever gives one of an optimizer's constants means that optimizer. */
static const char *implied_optimizer(const settings *s, const char *otherwise)
{
    if (s->has.momentum)
        return "nesterov";
    if (s->has.weight_decay)
        return "adamw";
    return s->given.beta1 || s->given.beta2 || s->given.epsilon ? "adam" : otherwise;
}

optimizer_config resolve_optimizer(settings *s, const model_config *config, const statistics *facts,
                                   error *err)
{
    bool automatic = learning_rate_is_automatic(s);
    precondition_kind wanted = s->has.precondition ? precondition_of(s)
                               : automatic         ? architecture_precondition(config, facts, s->l2)
                                                   : PRECONDITION_NONE;
    method_traits traits = method_traits_of(s, 1);
    CHOOSE_TEXT(s, optimizer,
                implied_optimizer(s, architecture_optimizer(config, wanted, automatic ? &traits : NULL)));
    optimizer_config chosen = optimizer_resolve(s, err);
    /* A rule that rescales each parameter's step by itself would distort a whitened gradient. */
    CHOOSE_TEXT(
        s, precondition,
        precondition_names[wanted == PRECONDITION_FULL && chosen.adaptive ? PRECONDITION_DIAGONAL : wanted]);
    if (precondition_of(s) == PRECONDITION_FULL &&
        (chosen.adaptive || config->hidden.count || facts->width > WIDEST_WHITENED))
        fail(err, EASGD_ERR_INPUT,
             "precondition full needs sgd, momentum or nesterov, no hidden layers and at most %d features",
             WIDEST_WHITENED);
    return chosen;
}

scaling_config scaling_config_of(const settings *s)
{
    return (scaling_config){.standardises = strcmp(s->scale, "none") != 0,
                            .precondition = precondition_of(s),
                            .l2 = s->l2,
                            .weight_decay = s->has.weight_decay,
                            .warm_start = s->has.warm_start};
}

method_traits method_traits_of(const settings *s, int workers)
{
    const method *how = method_for(s, workers);
    return (method_traits){.gain = method_gain(how, workers),
                           .tau = s->has.tau ? (double)s->tau : 1,
                           .sums_workers = how->sums_workers,
                           .outer_momentum = how->outer_rate > 0};
}

hyperparameters hyperparameters_of(const settings *s)
{
    return (hyperparameters){.batch = s->has.batch ? s->batch : 0,
                             .steps = s->has.steps ? s->steps : 0,
                             .epochs = s->has.epochs ? s->epochs : 0,
                             .learning_rate = s->has.lr ? s->lr : 0};
}

void record_hyperparameters(settings *s, hyperparameters chosen)
{
    CHOOSE(s, batch, chosen.batch);
    CHOOSE(s, lr, chosen.learning_rate);
    if (chosen.epochs > 0)
        CHOOSE(s, epochs, chosen.epochs);
}

void resolve_evaluations(settings *s, int64_t rows, int64_t stopping)
{
    if (s->command == FOR_TRAIN)
        CHOOSE(s, stop_holdout, stopping);
    double epoch = ceil((double)rows / (double)s->batch);
    if ((stopping > 0 || s->has.patience) && !s->has.min_change)
        CHOOSE(s, eval_every,
               (int64_t)fmax(fmin(epoch, planned_steps(hyperparameters_of(s), rows, 1) / FEWEST_EVALUATIONS),
                             1));
}
