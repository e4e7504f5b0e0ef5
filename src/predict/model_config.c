/* All that turns rows into predictions, apart from the parameters. */
#include "predict/model_config.h"

#include "base/memory.h"
#include "model/ensemble.h"
#include "model/sparse.h"
#include <stdio.h>

const char *const loss_names[LOSS_COUNT] = {[LOSS_SQUARED] = "squared",
                                            [LOSS_HUBER] = "huber",
                                            [LOSS_POISSON] = "poisson",
                                            [LOSS_LOGISTIC] = "logistic",
                                            [LOSS_SOFTMAX] = "softmax"};

const char *model_config_name(const model_config *config)
{
    if (model_config_is_factors(config))
        return "factors";
    if (model_config_is_network(config))
        return config->network.spatial ? "cnn" : "mlp";
    return model_config_has_targets(config) ? "linear" : loss_names[config->loss];
}

void model_config_set_hidden(model_config *config, const count_list *hidden)
{
    *config->layers = 0;
    for (size_t i = 0, used = 0; i < hidden->count; i++)
        used += (size_t)snprintf(config->layers + used, sizeof config->layers - used, "%sdense%lld",
                                 i ? "," : "", (long long)hidden->items[i]);
}

count_list model_config_hidden(const model_config *config)
{
    count_list hidden = {0};
    for (const planned_layer *each = config->network.layers; hidden.count + 1 < config->network.count;
         each++) {
        if (each->kind != LAYER_DENSE || !each->activates)
            return (count_list){0};
        hidden.items[hidden.count++] = (int64_t)each->out.channels;
    }
    return hidden;
}

easgd_status model_config_describe_values(model_config *config, error *err)
{
    const schema *columns = &config->schema;
    if (columns->column_count == 0 || columns->sparse)
        return err->status;
    size_t *codes = allocate(columns->width, sizeof *codes, err);
    bool *trends = allocate(columns->width, sizeof *trends, err);
    config->values = allocate(columns->width, sizeof *config->values, err);
    if (!failed(err)) {
        schema_count_codes(columns, codes);
        schema_mark_trends(columns, trends);
        for (size_t j = 0; j < columns->width; j++)
            config->values[j] = (input_value){codes[j], trends[j]};
    }
    free(codes);
    free(trends);
    return err->status;
}

easgd_status model_config_plan(model_config *config, network_request request, error *err)
{
    layer_list list;
    request.outputs = model_config_outputs(config);
    request.values = config->values;
    if (layer_list_parse(config->layers, &list, err) != EASGD_OK ||
        network_plan_make(&list, &request, &config->network, err) != EASGD_OK)
        return err->status;
    if (config->schema.sparse && (config->network.spatial || config->network.layers->kind != LAYER_DENSE))
        return fail(err, EASGD_ERR_INPUT, "the rows are sparse, so the first layer must be dense, not '%s'",
                    list.items->word);
    if (model_config_has_targets(config) &&
        (config->targets = allocate(request.outputs, sizeof *config->targets, err)))
        for (size_t k = 0; k < request.outputs; k++)
            config->targets[k].factor = 1;
    return err->status;
}

void model_config_set_rank(model_config *config, size_t rank)
{
    config->factors.rank = rank;
    config->network.parameters.count = 0;
    config->network.parameters.values = 0;
    factors_list_parameters(&config->factors, &config->network.parameters);
}

easgd_status model_config_plan_factors(model_config *config, size_t rank, error *err)
{
    factor_shape *factors = &config->factors;
    size_t width = config->schema.width;
    if (!config->schema.sparse && (factors->codes = allocate(width, sizeof *factors->codes, err)))
        schema_count_codes(&config->schema, factors->codes);
    for (size_t j = 0; j < width; j++)
        factors->features += factors->codes ? MAX(factors->codes[j], 1) : 1;
    model_config_set_rank(config, rank);
    if (model_config_has_targets(config) && (config->targets = allocate(1, sizeof *config->targets, err)))
        config->targets->factor = 1;
    return err->status;
}

double model_config_loss_unit(const model_config *config)
{
    size_t outputs = model_config_outputs(config);
    double sum = 0;
    if (!model_config_has_targets(config))
        return 1;
    for (const target_scaling *each = config->targets; each < config->targets + outputs; each++)
        sum += config->loss == LOSS_POISSON ? exp(each->shift) : 1 / (each->factor * each->factor);
    return sum / (double)(outputs * outputs);
}

model_spec model_config_spec(const model_config *config)
{
    return (model_spec){
        .type = config->type,
        .rounds = config->rounds,
        .plan = &config->network,
        .factors = model_config_is_factors(config) ? &config->factors : NULL,
        .inputs = config->schema.width,
        .loss = {config->loss, model_config_outputs(config), config->targets, .weight_factor = 1},
        .sparse = config->schema.sparse,
        .scale = {config->shift, config->factor}};
}

easgd_status model_config_build(const model_spec *spec, const double *charges, model **out, error *err)
{
    if (spec->factors)
        return factors_create(spec, NULL, out, err);
    if (spec->sparse && !plan_has_hidden_layers(spec->plan))
        return sparse_create(spec, charges, out, err);
    return plan_members(spec->plan) > 1 ? ensemble_create(spec, out, err) : network_create(spec, out, err);
}

static void rescale_features(const model_config *config, const parameter *first, bool unscaling,
                             double *stored)
{
    for (size_t k = 0; k < first->rows && (config->factor || config->shift); k++) {
        double *weights = stored + first->offset + k * first->columns, *bias = stored + first[1].offset + k;
        for (size_t j = 0; j < first->columns; j++) {
            double factor = config->factor ? config->factor[j] : 1;
            double unscaled = unscaling ? weights[j] * factor : weights[j];
            *bias += config->shift ? (unscaling ? -unscaled : unscaled) * config->shift[j] : 0;
            weights[j] = unscaling ? unscaled : unscaled / factor;
        }
    }
}

/* Of unscaled weights. */
static void move_centres(const model_config *config, const parameter *first, bool unscaling, double *stored)
{
    for (size_t k = 0; k < first->rows; k++)
        for (size_t i = 0; i < config->schema.centre_count; i++) {
            centred_feature each = config->schema.centres[i];
            double part = stored[first->offset + k * first->columns + each.feature] * each.centre;
            stored[first[1].offset + k] += unscaling ? -part : part;
        }
}

static void rescale_targets(const model_config *config, const parameter *last, bool unscaling, double *stored)
{
    for (size_t k = 0; model_config_has_targets(config) && k < last->rows; k++) {
        double *weights = stored + last->offset + k * last->columns, *bias = stored + last[1].offset + k;
        double shift = config->targets[k].shift, factor = config->targets[k].factor;
        for (size_t j = 0; j < last->columns; j++)
            weights[j] = unscaling ? weights[j] / factor : weights[j] * factor;
        *bias = unscaling ? *bias / factor + shift : (*bias - shift) * factor;
    }
}

void model_config_unscale(const model_config *config, double *stored)
{
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS) {
        rescale_features(config, each, true, stored);
        move_centres(config, each, true, stored);
    }
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_LAST_LAYER | PARAMETER_WEIGHTS)
        rescale_targets(config, each, true, stored);
}

void model_config_scale(const model_config *config, double *stored)
{
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_LAST_LAYER | PARAMETER_WEIGHTS)
        rescale_targets(config, each, false, stored);
    FOR_EACH_PARAMETER_WITH (each, &config->network.parameters, PARAMETER_FIRST_LAYER | PARAMETER_WEIGHTS) {
        move_centres(config, each, false, stored);
        rescale_features(config, each, false, stored);
    }
}

void model_config_free(model_config *config)
{
    schema_free(&config->schema);
    free(config->factors.codes);
    free(config->shift);
    free(config->factor);
    free(config->targets);
    free(config->values);
    *config = (model_config){0};
}
