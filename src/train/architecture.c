/* Chooses the model, and how it is fitted, from what one pass over the data found. */
#include "train/architecture.h"

#include "base/memory.h"
#include "engine/methods/method.h"
#include "optim/optimizer.h"
#include "train/curvature.h"
#include <math.h>
#include <string.h>

enum { NARROW = 1024 }; /* features of a model whose precision costs little */

static const double MOST_PARAMETERS = 1e10;
static const double LARGEST_OFFSET = 1e3, LARGEST_VALUE = 1e15; /* for float32; the first in deviations */

static bool model_is(const settings *s, const char *name) { return s->has.model && !strcmp(s->model, name); }

label_kind architecture_labels(const settings *s)
{
    if (model_is(s, "linear"))
        return LABELS_TARGETS;
    bool classes = model_is(s, "logistic") || model_is(s, "softmax") || s->has.class_weights;
    return classes ? LABELS_CLASSES : LABELS_AUTOMATIC;
}

easgd_status architecture_follow(settings *s, const model_config *earlier, error *err)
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

static count_list usual_hidden(const statistics *facts, bool sparse)
{
    if (sparse && facts->width > NARROW)
        return (count_list){1, {64}};
    if (facts->rows < 2000)
        return (count_list){1, {64}};
    return facts->width > 100 && facts->rows >= 20000 ? (count_list){2, {256, 128}}
                                                      : (count_list){2, {128, 64}};
}

static void choose_model(settings *s, const statistics *facts, model_config *out, error *err)
{
    size_t classes = out->layout.classes.count;
    bool targets = out->layout.labels == LABELS_TARGETS;
    CHOOSE_TEXT(s, model, s->has.hidden ? "mlp" : targets ? "linear" : classes == 2 ? "logistic" : "softmax");
    if (model_is(s, "mlp")) {
        CHOOSE(s, hidden, usual_hidden(facts, out->layout.sparse));
        out->hidden = s->hidden;
    } else if (s->has.hidden) {
        fail(err, EASGD_ERR_INPUT, "a %s model has no hidden layers; use --model mlp, or drop --hidden",
             s->model);
    }
    out->loss = targets                                   ? LOSS_SQUARED
                : classes == 2 && !model_is(s, "softmax") ? LOSS_LOGISTIC
                                                          : LOSS_SOFTMAX;
    if (!model_is(s, "mlp") && targets != model_is(s, "linear"))
        fail(err, EASGD_ERR_INPUT, "a %s model cannot fit labels that are %s", s->model,
             targets ? "numbers to predict" : "classes");
    else if (!targets && classes < 2)
        fail(err, EASGD_ERR_INPUT,
             "every row has the label '%s', so there is nothing to tell apart; see --target",
             classes ? dictionary_text(&out->layout.classes, 0) : "");
    else if (model_is(s, "logistic") && classes != 2)
        fail(err, EASGD_ERR_INPUT, "a logistic model tells two classes apart, but there are %zu; use softmax",
             classes);
    else if (model_config_parameters(out) > MOST_PARAMETERS)
        fail(err, EASGD_ERR_INPUT, "the model would have %.3g parameters, and the limit is %g",
             model_config_parameters(out), MOST_PARAMETERS);
}

/* Whitening costs width^3 once and outputs x width^2 a step. It also undoes the restraint that keeps an
 * unpenalised classifier from learning a few rows by heart. */
static bool worth_whitening(const settings *s, const statistics *facts, const model_config *plan)
{
    double width = (double)facts->width, row = (double)facts->entries / (double)facts->rows;
    if (plan->hidden.count || (width > 256 && width > 64 * row))
        return false;
    if (plan->loss == LOSS_SQUARED)
        return width <= NARROW;
    bool pinned = s->l2 > 0 || (double)facts->rows >= 10 * width;
    return pinned && width <= 512 && (double)model_config_outputs(plan) * width * width <= 1 << 20;
}

/* A center that goes further than the workers' mean has a momentum of its own. A network bears that under
 * Adam, whose steps are bounded, and a convex model without a second momentum. Only a classifier, whose loss
 * flattens, does better with one where the steps are merely summed. */
static const char *optimizer_for(const method *how, const model_config *plan, const char *usual)
{
    if (!how->sums_workers && how->outer_rate == 0)
        return usual;
    if (plan->hidden.count)
        return "adam";
    return how->sums_workers && plan->loss != LOSS_SQUARED ? usual : "sgd";
}

static void choose_optimizer(settings *s, const statistics *facts, const model_config *plan, error *err)
{
    bool rate_is_ours = s->command == FOR_TRAIN && !s->has.lr;
    bool whitens = s->has.precondition ? !strcmp(s->precondition, "full")
                                       : rate_is_ours && worth_whitening(s, facts, plan);
    const char *usual =
        (whitens ? plan->loss == LOSS_SQUARED : model_config_is_sparse_linear(plan)) ? "sgd" : "nesterov";
    if (plan->hidden.count && (plan->loss == LOSS_SQUARED || plan->layout.sparse))
        usual = "adam";
    if (rate_is_ours)
        usual = optimizer_for(method_for(s, 1), plan, usual);
    if (s->has.momentum)
        usual = "nesterov";
    else if (s->has.weight_decay)
        usual = "adamw";
    else if (s->has.beta1 || s->has.beta2 || s->has.epsilon)
        usual = "adam";
    CHOOSE_TEXT(s, optimizer, usual);
    optimizer_resolve(s, err);
    if (failed(err))
        return;
    /* A rule that rescales each parameter's step by itself would bend a whitened gradient. */
    bool adaptive = s->has.epsilon;
    CHOOSE_TEXT(s, precondition, whitens && !adaptive ? "full" : rate_is_ours ? "diagonal" : "none");
    if (!strcmp(s->precondition, "full") &&
        (adaptive || plan->hidden.count || facts->width > WIDEST_WHITENED))
        fail(err, EASGD_ERR_INPUT,
             "precondition full needs sgd, momentum or nesterov, no hidden layers and at most %d features",
             WIDEST_WHITENED);
}

/* A timestamp, say, varies by too little of its size for float32 to see. */
static bool needs_float64(const statistics *facts)
{
    for (size_t j = 0; j < facts->width; j++) {
        double mean = facts->mean[j], variance = facts->variance[j], largest = facts->largest[j];
        if ((variance > 0 && mean * mean > LARGEST_OFFSET * LARGEST_OFFSET * variance) ||
            largest > LARGEST_VALUE || (largest > 0 && largest < 1 / LARGEST_VALUE))
            return true;
    }
    return false;
}

easgd_status architecture_choose(settings *s, const dataset *data, model_config *out, error *err)
{
    const statistics *facts = dataset_statistics(data);
    if (schema_copy(dataset_schema(data), &out->layout, err) == EASGD_OK)
        choose_model(s, facts, out, err);
    if (!failed(err))
        choose_optimizer(s, facts, out, err);
    bool exact = !out->hidden.count && facts->width <= NARROW && dataset_type(data) == ELEMENT_F64 &&
                 (out->loss == LOSS_SQUARED || !out->layout.sparse);
    if (s->has.precision)
        out->type = settings_precision(s);
    else
        out->type = exact || needs_float64(facts) ? ELEMENT_F64 : ELEMENT_F32;
    return err->status;
}
