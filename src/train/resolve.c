/* Between the options and the automatic settings. */
#include "train/resolve.h"

#include "base/memory.h"
#include "engine/config.h"
#include "engine/methods/method.h"
#include "train/networks/early_stopping.h"
#include "train/networks/table_network.h"
#include <math.h>
#include <string.h>

static const double USUAL_SMOOTHING = 0.1, SHORT_BETA2 = 0.95;

enum { FOLD_EVALUATIONS = 30 };

static const char *const precondition_names[] = {
    [PRECONDITION_NONE] = "none", [PRECONDITION_DIAGONAL] = "diagonal", [PRECONDITION_FULL] = "full"};

augmentation resolve_augmentation(const settings *s, error *err)
{
    static const char *const words[] = {"flip", "shift", "none"};
    bool listed[COUNT_OF(words) + 1] = {false};
    char text[sizeof s->augment], *rest = NULL;
    memcpy(text, s->has.augment ? s->augment : "", s->has.augment ? sizeof text : 1);
    for (char *word = strtok_r(text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
        listed[text_find(words, COUNT_OF(words), word)] = true;
    if (listed[COUNT_OF(words)] || (listed[2] && (listed[0] || listed[1])))
        fail(err, EASGD_ERR_INPUT, "--augment is '%s', but must be flip, shift, flip,shift or none",
             s->augment);
    return (augmentation){listed[0], listed[1], 0};
}

static bool loss_is(const settings *s, loss_kind kind)
{
    return s->has.loss && strcmp(s->loss, loss_names[kind]) == 0;
}

static bool smooths(const settings *s) { return s->has.label_smoothing && s->label_smoothing > 0; }

/* A resumed run of classes may have a value that was only implied. */
static bool gives_target_scale(const settings *s)
{
    return s->given.target_scale && strcmp(s->target_scale, "auto") != 0;
}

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
    if (s->given.hidden && s->given.layers)
        fail(err, EASGD_ERR_INPUT, "--hidden and --layers both give the layers; use one of them");
    if ((s->has.factor_rank || s->has.bias_l2) && !asks_for_factors(s))
        fail(err, EASGD_ERR_INPUT, "--%s is for --model factors", s->has.factor_rank ? "rank" : "bias-l2");
    if (s->has.huber_delta && !loss_is(s, LOSS_HUBER))
        fail(err, EASGD_ERR_INPUT, "--huber-delta needs --loss huber");
    if (gives_target_scale(s) && loss_is(s, LOSS_POISSON))
        fail(err, EASGD_ERR_INPUT,
             "--loss poisson fits the logarithm of the mean count; drop --target-scale");
    resolve_augmentation(s, err);
}

static bool model_is(const settings *s, const char *name) { return s->has.model && !strcmp(s->model, name); }

bool asks_for_factors(const settings *s)
{
    return s->has.model ? model_is(s, "factors") : s->has.factor_rank || s->has.bias_l2;
}

label_kind resolve_labels(const settings *s)
{
    if (model_is(s, "linear") || s->has.loss || gives_target_scale(s))
        return LABELS_TARGETS;
    bool classes = model_is(s, "logistic") || model_is(s, "softmax") || s->has.class_weights || smooths(s);
    return classes ? LABELS_CLASSES : LABELS_AUTOMATIC;
}

easgd_status resolve_warm_start(settings *s, const model_config *earlier, error *err)
{
    count_list hidden = model_config_hidden(earlier);
    const network_request *request = &earlier->network.request;
    CHOOSE_TEXT(s, model, model_config_name(earlier));
    if (!model_is(s, model_config_name(earlier)))
        return fail(err, EASGD_ERR_INPUT, "the model of %s is %s, so it cannot start a %s model",
                    s->warm_start, model_config_name(earlier), s->model);
    if (hidden.count && !s->has.layers)
        CHOOSE(s, hidden, hidden);
    else if (model_config_is_network(earlier) && !s->has.hidden)
        CHOOSE_TEXT(s, layers, earlier->layers);
    if (model_config_is_network(earlier))
        CHOOSE_TEXT(s, activation, activation_names[request->activation]);
    if (request->members > 1)
        CHOOSE(s, ensemble, (int64_t)request->members);
    if (earlier->network.spatial && !request->channels_first)
        CHOOSE(s, shape,
               ((count_list){3,
                             {(int64_t)request->image.height, (int64_t)request->image.width,
                              (int64_t)request->image.channels}}));
    if (earlier->loss == LOSS_HUBER || earlier->loss == LOSS_POISSON)
        CHOOSE_TEXT(s, loss, loss_names[earlier->loss]);
    return EASGD_OK;
}

easgd_status resolve_same_network(const settings *s, const model_config *earlier, const model_config *now,
                                  error *err)
{
    const network_plan *a = &earlier->network, *b = &now->network;
    bool same = a->count == b->count && a->parameters.count == b->parameters.count;
    for (size_t l = 0; same && l < a->count; l++)
        same = a->layers[l].kind == b->layers[l].kind &&
               !memcmp(&a->layers[l].out, &b->layers[l].out, sizeof(volume));
    for (size_t k = 0; same && k < a->parameters.count; k++)
        same = a->parameters.items[k].columns == b->parameters.items[k].columns;
    if (plan_members(a) != plan_members(b))
        fail(err, EASGD_ERR_INPUT, "%s is an ensemble of %zu; leave --ensemble out to keep that",
             s->warm_start, plan_members(a));
    else if (!same)
        fail(err, EASGD_ERR_INPUT, "%s has other hidden layers; leave --%s out to keep them", s->warm_start,
             s->has.layers ? "layers" : "hidden");
    else if (model_config_is_network(now) && a->request.activation != b->request.activation)
        fail(err, EASGD_ERR_INPUT, "%s has the activation %s; leave --activation out to keep it",
             s->warm_start, activation_names[a->request.activation]);
    return err->status;
}

bool asks_for_network(const settings *s)
{
    return s->has.hidden || s->has.layers || model_is(s, "mlp") || model_is(s, "cnn");
}

bool takes_codes(const settings *s)
{
    return asks_for_factors(s) || (asks_for_network(s) && !model_is(s, "cnn") && !s->has.shape);
}

static bool stops_early(const settings *s)
{
    return asks_for_network(s) && s->command == FOR_TRAIN && length_is_automatic(s) && !s->has.patience &&
           !s->has.stop_holdout;
}

/* The network of a table clips its columns, so it must be free to scale them. */
static bool may_embed(const settings *s)
{
    return model_is(s, "mlp") && !s->has.hidden && !s->has.layers && !s->has.shape && !s->has.augment &&
           strcmp(s->scale, "none") != 0;
}

/* Zero if the network of a table is to choose. */
static size_t members_of(const settings *s)
{
    return s->has.ensemble ? (size_t)s->ensemble : stops_early(s) ? 0 : 1;
}

int64_t resolve_stopping_rows(const settings *s, const schema *columns, int64_t rows)
{
    bool folded = members_of(s) != 1 && table_network_members(rows) > 1 &&
                  (s->has.ensemble || (may_embed(s) && table_has_columns(columns)));
    return stops_early(s) && !folded ? early_stopping_rows(rows) : s->stop_holdout;
}

int resolve_folds(const settings *s, int64_t rows)
{
    return stops_early(s) && members_of(s) <= 1 ? early_stopping_folds(rows) : 0;
}

static bool is_automatic_linear(const settings *s)
{
    return learning_rate_is_automatic(s) && !s->given.weight_decay && !asks_for_network(s);
}

bool l2_is_automatic(const settings *s) { return is_automatic_linear(s) && !s->given.l2; }

/* Refuses options that this model has no use for. */
static void check_model(const settings *s, const model_config *config, error *err)
{
    augmentation augment = resolve_augmentation(s, err);
    bool network = model_config_is_network(config), augments = augment.flips || augment.shifts;
    if (!network && (s->given.activation || augments))
        fail(err, EASGD_ERR_INPUT, "--%s is for networks; add --model mlp or --model cnn",
             augments ? "augment" : "activation");
    if (!network && (s->dropout > 0 || s->ensemble > 1))
        fail(err, EASGD_ERR_INPUT, "--%s is for networks; add --model mlp",
             s->dropout > 0 ? "dropout" : "ensemble");
    if (network && s->ensemble > 1 &&
        config->schema.sparse) /* lazy weight decay covers one range of weights */
        fail(err, EASGD_ERR_INPUT, "--ensemble needs dense rows, and these are sparse");
    if (network && s->dropout > 0 && !plan_find(&config->network, LAYER_DROPOUT))
        fail(err, EASGD_ERR_INPUT,
             "--dropout follows dense hidden layers, and there are none; put it in --layers");
    if (s->gate_l1 > 0 && !plan_embeds(&config->network))
        fail(err, EASGD_ERR_INPUT, "--gate-l1 is for a network that starts with the layer embed");
    if (augments && (config->schema.sparse ||
                     (config->schema.axes.rank < 2 && !s->has.shape && !config->network.spatial)))
        fail(err, EASGD_ERR_INPUT, "--augment needs dense rows with a shape; give --shape H,W[,C]");
    if (s->given.shape && !config->network.spatial && !augments)
        fail(err, EASGD_ERR_INPUT,
             "--shape has no effect without a convolution; add --model cnn or --layers");
    if (model_config_has_targets(config) && smooths(s))
        fail(err, EASGD_ERR_INPUT, "--label-smoothing needs classes, but the labels are numbers to predict");
    if (!model_config_has_targets(config) && (s->has.loss || gives_target_scale(s)))
        fail(err, EASGD_ERR_INPUT, "--%s needs numbers to predict, but the labels are classes",
             s->has.loss ? "loss" : "target-scale");
    if (smooths(s) && refines(s))
        fail(err, EASGD_ERR_INPUT, "--refine cannot go with --label-smoothing");
    const planned_layer *norm = config->network.layers;
    for (; s->has.batch && s->batch == 1 && norm < config->network.layers + config->network.count; norm++)
        if (norm->kind == LAYER_BATCH_NORM && volume_pixels(norm->out) == 1)
            fail(err, EASGD_ERR_INPUT,
                 "norm after a dense layer needs a --batch of at least 2; layernorm does not");
}

target_request target_request_of(const settings *s)
{
    static const char *const scales[] = {
        [TARGETS_AUTOMATIC] = "auto", [TARGETS_LINEAR] = "linear", [TARGETS_LOGARITHMIC] = "log"};
    return (target_request){s->has.target_scale
                                ? (unsigned)text_find(scales, COUNT_OF(scales), s->target_scale)
                                : TARGETS_AUTOMATIC,
                            s->has.huber_delta ? s->huber_delta : 0,
                            .unscaled = strcmp(s->scale, "none") == 0 &&
                                        (s->has.precondition ? strcmp(s->precondition, "none") == 0
                                                             : !learning_rate_is_automatic(s))};
}

bool recipe_is_automatic(const settings *s)
{
    return s->given.model && model_is(s, "cnn") && !s->given.layers && !s->has.warm_start;
}

/* Leaves what a resume needs to make the same choices, and drops implied values that the model cannot have.
 */
static void record_model(settings *s, const model_config *config)
{
    CHOOSE_TEXT(s, model, model_config_name(config));
    if (model_config_hidden(config).count && !s->has.layers)
        CHOOSE(s, hidden, model_config_hidden(config));
    else if (model_config_is_network(config) && !s->has.hidden)
        CHOOSE_TEXT(s, layers, config->layers);
    if (plan_members(&config->network) > 1)
        CHOOSE(s, ensemble, (int64_t)plan_members(&config->network));
    if (model_config_is_network(config))
        CHOOSE_TEXT(s, activation, activation_names[config->network.request.activation]);
    else
        s->has.activation = s->given.activation;
    if (model_config_has_targets(config))
        CHOOSE_TEXT(s, target_scale, "auto");
    else
        s->has.target_scale = s->given.target_scale;
    if (model_config_has_targets(config) && gives_target_scale(s)) /* whole numbers must stay targets */
        CHOOSE_TEXT(s, loss, loss_names[config->loss]);
}

void resolve_record_model(settings *s, const model_config *config, error *err)
{
    record_model(s, config);
    if (s->has.target_accuracy && model_config_has_targets(config))
        fail(err, EASGD_ERR_INPUT, "--target-accuracy needs classes; for numbers use --target-loss");
    check_model(s, config, err);
}

easgd_status resolve_model(settings *s, const schema *columns, const statistics *facts, element_type stored,
                           model_config *out, error *err)
{
    model_request given = {s->has.model ? s->model : NULL,
                           s->has.hidden ? &s->hidden : NULL,
                           s->has.layers ? s->layers : NULL,
                           s->has.activation && asks_for_network(s) ? s->activation : NULL,
                           s->has.loss ? s->loss : NULL,
                           s->has.shape ? &s->shape : NULL,
                           may_embed(s),
                           members_of(s),
                           s->dropout};
    if (architecture_choose(given, columns, facts, out, err) != EASGD_OK)
        return err->status;
    out->type = s->has.precision ? settings_precision(s) : architecture_precision(out, facts, stored);
    if (recipe_is_automatic(s) && !model_config_has_targets(out))
        CHOOSE(s, label_smoothing, USUAL_SMOOTHING);
    if (table_network_learns_quickly(&out->network))
        CHOOSE(s, gate_l1, two_digits(table_network_gate_l1(facts)));
    if (s->command == FOR_TRAIN)
        CHOOSE_TEXT(s, refine,
                    is_automatic_linear(s) && length_is_automatic(s) && !s->has.patience && !smooths(s)
                        ? "yes"
                        : "no");
    if (refines(s) && model_config_is_network(out))
        fail(err, EASGD_ERR_INPUT, "--refine is for models without hidden layers");
    resolve_record_model(s, out, err);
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
const char *implied_optimizer(const settings *s, const char *otherwise)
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
                implied_optimizer(
                    s, architecture_optimizer(config, facts->rows, wanted, automatic ? &traits : NULL)));
    /* A regression's gradients shrink by orders of magnitude, which a short memory of their size follows. */
    if (automatic && !s->given.optimizer && !s->given.weight_decay && strcmp(s->optimizer, "adamw") == 0)
        CHOOSE(s, beta2, SHORT_BETA2);
    optimizer_config chosen = optimizer_resolve(s, err);
    /* A rule that rescales each parameter's step by itself would distort a whitened gradient. */
    CHOOSE_TEXT(
        s, precondition,
        precondition_names[wanted == PRECONDITION_FULL && chosen.adaptive ? PRECONDITION_DIAGONAL : wanted]);
    if (precondition_of(s) == PRECONDITION_FULL &&
        (chosen.adaptive || model_config_is_network(config) || facts->width > WIDEST_WHITENED))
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
    bool ours = !s->given.optimizer || strcmp(s->optimizer, "adamw") != 0;
    if (chosen.weight_decay > 0 && !s->given.weight_decay && ours)
        s->weight_decay = chosen.weight_decay;
    CHOOSE(s, batch, chosen.batch);
    CHOOSE(s, lr, chosen.learning_rate);
    if (chosen.epochs > 0)
        CHOOSE(s, epochs, chosen.epochs);
}

void resolve_evaluations(settings *s, int64_t rows, int64_t stopping)
{
    if (s->command == FOR_TRAIN)
        CHOOSE(s, stop_holdout, stopping);
    double steps = planned_steps(hyperparameters_of(s), rows, 1),
           epoch = ceil((double)rows / (double)s->batch);
    if (uses_folds(s) && !s->has.min_change)
        CHOOSE(s, eval_every, (int64_t)ceil(steps / FOLD_EVALUATIONS));
    if ((stopping > 0 || s->has.patience) && !s->has.min_change)
        CHOOSE(s, eval_every, (int64_t)fmax(fmin(epoch, steps / FEWEST_EVALUATIONS), 1));
}
