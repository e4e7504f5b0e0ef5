/* Chooses the model, and how it is fitted, from what one pass over the data found. */
#include "train/architecture.h"

#include "train/networks/images.h"
#include "train/networks/table_network.h"
#include <stdio.h>
#include <string.h>

enum { FEW_FEATURES = 16, MANY_ROWS = 20000 };
enum { NARROW = 1024 }; /* features of a model whose precision costs little */

static const double MOST_PARAMETERS = 1e10, FEWEST_ROUNDED_PRODUCTS = 3e4;
static const double LARGEST_OFFSET = 1e3, LARGEST_VALUE = 1e15; /* for float32; the first in deviations */

static bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static count_list usual_hidden(const statistics *facts, bool sparse)
{
    if (sparse && facts->width > NARROW)
        return (count_list){1, {64}};
    if (facts->rows < 2000)
        return (count_list){1, {64}};
    if (facts->target_count > 0 && facts->rows >= MANY_ROWS)
        return (count_list){3, {128, 128, 128}};
    return facts->width > 100 && facts->rows >= MANY_ROWS ? (count_list){2, {256, 128}}
                                                          : (count_list){2, {128, 64}};
}

static loss_kind choose_loss(model_request given, const char *name, const schema *columns)
{
    if (columns->labels != LABELS_TARGETS)
        return columns->classes.count == 2 && !same(name, "softmax") ? LOSS_LOGISTIC : LOSS_SOFTMAX;
    return given.loss ? (loss_kind)text_find(loss_names, LOSS_COUNT, given.loss) : LOSS_SQUARED;
}

/* Puts an embedding before layers that would take codes for numbers, and dropout after each dense layer that
 * has none. */
static void complete_layers(double dropout, model_config *out, error *err)
{
    layer_list list = {0};
    if (layer_list_parse(out->layers, &list, err) != EASGD_OK || list.count == 0)
        return;
    bool embeds = out->schema.coded && list.items->kind != LAYER_EMBEDDING, due = false;
    if (!embeds && dropout == 0)
        return;
    char text[MOST_LISTED_LAYERS * 3 * LAYER_WORD_SIZE];
    size_t used = (size_t)snprintf(text, sizeof text, "%s", embeds ? ",embed0" : "");
    for (size_t i = 0; i < list.count; i++) {
        layer_kind next = i + 1 < list.count ? list.items[i + 1].kind : LAYER_DENSE;
        used += (size_t)snprintf(text + used, sizeof text - used, ",%s", list.items[i].word);
        due = (due || list.items[i].kind == LAYER_DENSE) && next != LAYER_DROPOUT;
        if (due && dropout > 0 && next != LAYER_BATCH_NORM && next != LAYER_NORM) {
            used += (size_t)snprintf(text + used, sizeof text - used, ",dropout%g", dropout);
            due = false;
        }
    }
    if (used > sizeof out->layers)
        fail(err, EASGD_ERR_INPUT, "with its embedding and dropout, the list of layers is too long");
    else
        memcpy(out->layers, text + 1, used);
}

static void choose_network(model_request given, const char *name, const statistics *facts, model_config *out,
                           error *err)
{
    layer_list list = {0};
    bool table = same(name, "mlp") && given.may_embed && table_network_suits(&out->schema, facts);
    bool smooth = table || (model_config_has_targets(out) && !out->schema.sparse);
    network_request request = {.activation = smooth ? ACTIVATION_GELU : ACTIVATION_RELU,
                               .members = given.members ? given.members
                                          : table       ? (size_t)table_network_members(facts->rows)
                                                        : 1};
    if (given.activation)
        request.activation = (activation_kind)text_find(activation_names, ACTIVATION_KINDS, given.activation);
    if (given.layers && layer_list_parse(given.layers, &list, err) == EASGD_OK && list.count == 0)
        fail(err, EASGD_ERR_INPUT, "--layers lists no layer");
    if (failed(err) ||
        images_find_shape(given.shape, &out->schema, &list, same(name, "cnn"), &request, err) != EASGD_OK)
        return;
    if (given.layers)
        snprintf(out->layers, sizeof out->layers, "%s", given.layers);
    else if (same(name, "cnn"))
        images_choose_layers(request.image, facts->rows, model_config_has_targets(out), out->layers,
                             sizeof out->layers);
    else if (table)
        table_network_layers(out, facts, out->layers, sizeof out->layers);
    else if (same(name, "mlp")) {
        count_list hidden = given.hidden ? *given.hidden : usual_hidden(facts, out->schema.sparse);
        model_config_set_hidden(out, &hidden);
    }
    complete_layers(given.dropout, out, err);
    if (!failed(err))
        model_config_plan(out, request, err);
}

easgd_status architecture_choose(model_request given, const schema *columns, const statistics *facts,
                                 model_config *out, error *err)
{
    size_t classes = columns->classes.count;
    bool targets = columns->labels == LABELS_TARGETS, layered = given.hidden || given.layers;
    const char *usual = layered ? "mlp" : targets ? "linear" : classes == 2 ? "logistic" : "softmax";
    const char *name = given.name ? given.name : usual;
    bool network = same(name, "mlp") || same(name, "cnn");
    if (schema_copy(columns, &out->schema, err) == EASGD_OK)
        model_config_describe_values(out, err);
    out->loss = choose_loss(given, name, columns);
    if (given.hidden && same(name, "cnn"))
        fail(err, EASGD_ERR_INPUT, "--hidden gives the dense layers of an mlp; for a cnn, use --layers");
    else if (layered && !network)
        fail(err, EASGD_ERR_INPUT, "a %s model has no hidden layers; use --model mlp, or drop --%s", name,
             given.hidden ? "hidden" : "layers");
    else if (!network && targets != same(name, "linear"))
        fail(err, EASGD_ERR_INPUT, "a %s model cannot fit labels that are %s", name,
             targets ? "numbers to predict" : "classes");
    else if (!targets && classes < 2)
        fail(err, EASGD_ERR_INPUT,
             "every row has the label '%s', so there is nothing to tell apart; see --target",
             classes ? dictionary_text(&columns->classes, 0) : "");
    else if (same(name, "logistic") && classes != 2)
        fail(err, EASGD_ERR_INPUT, "a logistic model tells two classes apart, but there are %zu; use softmax",
             classes);
    if (!failed(err))
        choose_network(given, name, facts, out, err);
    if (out->network.parameters.values > MOST_PARAMETERS)
        fail(err, EASGD_ERR_INPUT, "the model would have %.3g parameters, and the limit is %g",
             out->network.parameters.values, MOST_PARAMETERS);
    return err->status;
}

/* Whitening costs width^3 once and outputs x width^2 a step. It also undoes the restraint that keeps an
 * unpenalised classifier from learning a few rows by heart. */
static bool worth_whitening(const model_config *config, const statistics *facts, double l2)
{
    double width = (double)facts->width, row = (double)facts->entries / (double)facts->rows;
    if (model_config_is_network(config) || (width > 256 && width > 64 * row))
        return false;
    if (model_config_has_targets(config))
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
    if (model_config_is_network(config))
        return config->network.spatial ? usual : "adam";
    return how->sums_workers && !model_config_has_targets(config) ? usual : "sgd";
}

/* Many rows pin down a function of a few features so well that the fit is held back by its conditioning,
 * which SOAP mends. Otherwise it is held back by the rows seen, and cheaper steps see more. */
static bool limited_by_conditioning(const model_config *config, int64_t rows)
{
    return config->schema.width <= FEW_FEATURES && rows >= MANY_ROWS;
}

const char *architecture_optimizer(const model_config *config, int64_t rows, precondition_kind precondition,
                                   const method_traits *method)
{
    bool plain = precondition == PRECONDITION_FULL ? model_config_has_targets(config)
                                                   : model_config_is_sparse_linear(config);
    const char *usual = plain ? "sgd" : "nesterov";
    if (model_config_is_network(config) && config->schema.sparse)
        usual = "adam";
    else if (config->network.spatial && method)
        usual = "muon";
    else if (plan_embeds(&config->network) && method && !model_config_has_targets(config))
        usual = "adamw";
    else if (model_config_is_network(config) && model_config_has_targets(config))
        usual = !method ? "adam" : limited_by_conditioning(config, rows) ? "soap" : "adamw";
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
    bool exact = !model_config_is_network(config) && facts->width <= NARROW && stored == ELEMENT_F64 &&
                 (model_config_has_targets(config) || !config->schema.sparse);
    return exact || needs_float64(facts) ? ELEMENT_F64 : ELEMENT_F32;
}

bool architecture_gains_by_rounding(const model_config *config)
{
    return model_config_is_network(config) && config->type == ELEMENT_F32 && !config->schema.sparse &&
           config->network.products >= FEWEST_ROUNDED_PRODUCTS;
}
