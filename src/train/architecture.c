/* Chooses the model, and how it is fitted, from what one pass over the data found. */
#include "train/architecture.h"

#include <string.h>

enum { NARROW = 1024 }; /* features of a model whose precision costs little */

static const double MOST_PARAMETERS = 1e10;
static const double LARGEST_OFFSET = 1e3, LARGEST_VALUE = 1e15; /* for float32; the first in deviations */

static bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static count_list usual_hidden(const statistics *facts, bool sparse)
{
    if (sparse && facts->width > NARROW)
        return (count_list){1, {64}};
    if (facts->rows < 2000)
        return (count_list){1, {64}};
    return facts->width > 100 && facts->rows >= 20000 ? (count_list){2, {256, 128}}
                                                      : (count_list){2, {128, 64}};
}

easgd_status architecture_choose(model_request given, const schema *columns, const statistics *facts,
                                 model_config *out, error *err)
{
    size_t classes = columns->classes.count;
    bool targets = columns->labels == LABELS_TARGETS;
    const char *usual = given.hidden ? "mlp" : targets ? "linear" : classes == 2 ? "logistic" : "softmax";
    const char *name = given.name ? given.name : usual;
    schema_copy(columns, &out->schema, err);
    if (same(name, "mlp"))
        out->hidden = given.hidden ? *given.hidden : usual_hidden(facts, columns->sparse);
    else if (given.hidden)
        fail(err, EASGD_ERR_INPUT, "a %s model has no hidden layers; use --model mlp, or drop --hidden",
             name);
    out->loss = targets                                  ? LOSS_SQUARED
                : classes == 2 && !same(name, "softmax") ? LOSS_LOGISTIC
                                                         : LOSS_SOFTMAX;
    model_config_list_parameters(out);
    if (!same(name, "mlp") && targets != same(name, "linear"))
        fail(err, EASGD_ERR_INPUT, "a %s model cannot fit labels that are %s", name,
             targets ? "numbers to predict" : "classes");
    else if (!targets && classes < 2)
        fail(err, EASGD_ERR_INPUT,
             "every row has the label '%s', so there is nothing to tell apart; see --target",
             classes ? dictionary_text(&columns->classes, 0) : "");
    else if (same(name, "logistic") && classes != 2)
        fail(err, EASGD_ERR_INPUT, "a logistic model tells two classes apart, but there are %zu; use softmax",
             classes);
    else if (out->parameters.values > MOST_PARAMETERS)
        fail(err, EASGD_ERR_INPUT, "the model would have %.3g parameters, and the limit is %g",
             out->parameters.values, MOST_PARAMETERS);
    return err->status;
}

/* Whitening costs width^3 once and outputs x width^2 a step. It also undoes the restraint that keeps an
 * unpenalised classifier from learning a few rows by heart. */
static bool worth_whitening(const model_config *config, const statistics *facts, double l2)
{
    double width = (double)facts->width, row = (double)facts->entries / (double)facts->rows;
    if (config->hidden.count || (width > 256 && width > 64 * row))
        return false;
    if (config->loss == LOSS_SQUARED)
        return width <= NARROW;
    bool pinned = l2 > 0 || (double)facts->rows >= 10 * width;
    return pinned && width <= 512 && (double)model_config_outputs(config) * width * width <= 1 << 20;
}

precondition_kind architecture_precondition(const model_config *config, const statistics *facts, double l2)
{
    return worth_whitening(config, facts, l2) ? PRECONDITION_FULL : PRECONDITION_DIAGONAL;
}

/* A center that goes further than the workers' mean has a momentum of its own. A network bears that under
 * Adam, whose steps are bounded, and a convex model without a second momentum. Only a classifier, whose loss
 * flattens, does better with one where the steps are merely summed. */
static const char *optimizer_for(const method_traits *how, const model_config *config, const char *usual)
{
    if (!how->sums_workers && !how->outer_momentum)
        return usual;
    if (config->hidden.count)
        return "adam";
    return how->sums_workers && config->loss != LOSS_SQUARED ? usual : "sgd";
}

const char *architecture_optimizer(const model_config *config, precondition_kind precondition,
                                   const method_traits *method)
{
    bool plain = precondition == PRECONDITION_FULL ? config->loss == LOSS_SQUARED
                                                   : model_config_is_sparse_linear(config);
    const char *usual = plain ? "sgd" : "nesterov";
    if (config->hidden.count && (config->loss == LOSS_SQUARED || config->schema.sparse))
        usual = "adam";
    return method ? optimizer_for(method, config, usual) : usual;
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

element_type architecture_precision(const model_config *config, const statistics *facts, element_type stored)
{
    bool exact = !config->hidden.count && facts->width <= NARROW && stored == ELEMENT_F64 &&
                 (config->loss == LOSS_SQUARED || !config->schema.sparse);
    return exact || needs_float64(facts) ? ELEMENT_F64 : ELEMENT_F32;
}
