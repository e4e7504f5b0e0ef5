/* The parameters of planned layers: their names, their sizes and how they start. */
#include "model/plan.h"

#include <stdio.h>
#include <string.h>

/* In turns for a unit of the clipped number. A wave starts as at most one turn over its usual range. */
static const double FASTEST_STARTING_WAVE = 0.225;

static void add_parameter(network_plan *plan, const char *layer_name, const char *role, parameter next)
{
    snprintf(next.name, sizeof next.name, "%.12s.%s", layer_name, role);
    parameter_table_add(&plan->parameters, next);
}

/* A variance of 2 / inputs keeps the signal's size through a ReLU layer (He and others, 2015), so depth does
 * no harm. The last layer and the first start smaller, which keeps the first scores near zero, as does the
 * end of a residual block. */
static double starting_gain(const network_plan *plan, size_t l)
{
    bool last = l + 1 == plan->count, smooth = plan->request.activation != ACTIVATION_RELU;
    if (!last && l == 1 && plan_embeds(plan))
        return 1.5;
    if (last || (l == 0 && !smooth) || plan->layers[l + 1].kind == LAYER_JOIN ||
        plan->layers[l + 1].kind == LAYER_BATCH_NORM)
        return 1.0 / 3;
    return l == 0 || plan->request.activation == ACTIVATION_TANH ? 1 : 2;
}

static void list_product(network_plan *plan, size_t l, const char *name)
{
    const planned_layer *current = &plan->layers[l];
    bool dense = current->kind == LAYER_DENSE;
    unsigned place = (l == 0 && dense && !plan->spatial ? PARAMETER_FIRST_LAYER : 0) |
                     (l + 1 == plan->count ? PARAMETER_LAST_LAYER : 0);
    parameter weights = {.rows = current->out.channels,
                         .columns = dense ? volume_size(current->in)
                                          : window_area(&current->window) * current->in.channels,
                         .flags = place | PARAMETER_WEIGHTS | PARAMETER_PENALISED,
                         .kernel = {current->window.size[0], current->window.size[1]},
                         .start = plan_has_hidden_layers(plan) ? starting_gain(plan, l) : 0};
    add_parameter(plan, name, "weights", weights);
    plan->products += (double)weights.rows * (double)weights.columns *
                      (dense ? 1 : (double)volume_pixels(current->window.out));
    /* Batch normalisation would take a convolution's biases out again. */
    if (dense || current[1].kind != LAYER_BATCH_NORM)
        add_parameter(plan, name, "biases",
                      (parameter){.rows = weights.rows, .columns = 1, .flags = place | PARAMETER_BIASES});
}

/* In the order of EMBEDDING_GATES and the rest. An array may be empty. */
static void list_embedding(network_plan *plan, const planned_layer *layer, const char *name)
{
    const embedding_sizes *sizes = &layer->embedding;
    size_t waves = sizes->waves * sizes->numbers;
    add_parameter(plan, name, "gates", (parameter){.rows = layer->out.channels, .columns = 1, .start = 1});
    add_parameter(plan, name, "frequencies",
                  (parameter){.rows = waves, .columns = 1, .spread = FASTEST_STARTING_WAVE});
    add_parameter(plan, name, "phases", (parameter){.rows = waves, .columns = 1, .spread = 0.5});
    add_parameter(plan, name, "vectors",
                  (parameter){.rows = sizes->codes * sizes->vector_size,
                              .columns = 1,
                              .vector_size = sizes->vector_size,
                              .spread = 1});
}

static void repeat_for_members(network_plan *plan, error *err)
{
    parameter_table *table = &plan->parameters;
    size_t each = table->count, members = plan_members(plan);
    if (members * each > MOST_PARAMETER_ARRAYS) {
        fail(err, EASGD_ERR_INPUT, "an ensemble of these layers can have at most %zu members",
             MOST_PARAMETER_ARRAYS / each);
        return;
    }
    for (size_t k = each; k < members * each; k++)
        parameter_table_add(table, table->items[k % each]);
    for (size_t k = 0; members > 1 && k < table->count; k++) {
        char name[2 * PARAMETER_NAME_SIZE];
        snprintf(name, sizeof name, "member%zu.%s", k / each + 1, table->items[k].name);
        memcpy(table->items[k].name, name, PARAMETER_NAME_SIZE - 1);
    }
}

void plan_list_parameters(network_plan *plan, error *err)
{
    static const char *const names[LAYER_KINDS] = {[LAYER_DENSE] = "dense",
                                                   [LAYER_CONVOLUTION] = "conv",
                                                   [LAYER_BATCH_NORM] = "norm",
                                                   [LAYER_NORM] = "layernorm",
                                                   [LAYER_EMBEDDING] = "embed"};
    static const char *const norm_roles[] = {"scales", "offsets", "means", "variances"};
    unsigned counts[LAYER_KINDS] = {0};
    for (size_t l = 0; l < plan->count; l++) {
        planned_layer *current = &plan->layers[l];
        char name[PARAMETER_NAME_SIZE] = "";
        if (names[current->kind])
            snprintf(name, sizeof name, "%s%u", names[current->kind], ++counts[current->kind]);
        current->first_parameter = plan->parameters.count;
        if (current->kind == LAYER_DENSE || current->kind == LAYER_CONVOLUTION)
            list_product(plan, l, name);
        else if (current->kind == LAYER_EMBEDDING)
            list_embedding(plan, current, name);
        size_t vectors = current->kind == LAYER_BATCH_NORM ? 4 : current->kind == LAYER_NORM ? 2 : 0;
        for (size_t k = 0; k < vectors; k++)
            add_parameter(
                plan, name, norm_roles[k],
                (parameter){.rows = current->out.channels, .columns = 1, .start = k == 0 || k == 3});
        current->parameter_count = plan->parameters.count - current->first_parameter;
        plan->values += (double)volume_size(current->out);
    }
    repeat_for_members(plan, err);
}
