/* All that turns rows into predictions, apart from the parameters. */
#pragma once

#include "data/schema.h"
#include "model/factors.h"
#include "options/settings.h"

/* Starts zeroed. */
typedef struct model_config {
    schema schema;
    char layers[OPTION_TEXT_SIZE]; /* as for --layers; empty without hidden layers */
    input_value *values;           /* of a row; NULL unless it is a table's; owned */
    network_plan network;
    factor_shape factors; /* if it has features, `network` has only their parameters; owned */
    loss_kind loss;
    element_type type;
    bool rounds;             /* see model_spec */
    double *shift, *factor;  /* as in `scaling`, and owned */
    target_scaling *targets; /* for each output, if the loss has targets; owned */
} model_config;

/* "linear", "logistic", "softmax", "mlp", "cnn" or "factors". */
const char *model_config_name(const model_config *config);

static inline size_t model_config_outputs(const model_config *config)
{
    return config->loss == LOSS_SOFTMAX ? config->schema.classes.count : label_count(config->schema.layout);
}

static inline bool model_config_is_network(const model_config *config) { return config->layers[0]; }
static inline bool model_config_is_factors(const model_config *config) { return config->factors.features; }
static inline bool model_config_has_targets(const model_config *config)
{
    return loss_has_targets(config->loss);
}

/* Sets the layers to dense ones of these widths. */
void model_config_set_hidden(model_config *config, const count_list *hidden);

/* Their widths if all hidden layers are dense, and otherwise none. */
count_list model_config_hidden(const model_config *config);

/* Fills in `values`, once the schema is there. */
easgd_status model_config_describe_values(model_config *config, error *err);

/* Fills in `network` and unscaled `targets`, once those, the layers and the loss are there. The
 * request's outputs are not read. */
easgd_status model_config_plan(model_config *config, network_request request, error *err);

/* The same for a factorisation machine, whose rank may change afterwards. */
easgd_status model_config_plan_factors(model_config *config, size_t rank, error *err);
void model_config_set_rank(model_config *config, size_t rank);

/* The parameter that has all the flags. */
static inline const parameter *model_config_find(const model_config *config, unsigned flags)
{
    return parameter_find(&config->network.parameters, flags);
}

static inline double *model_config_output_biases(const model_config *config, double *stored)
{
    return stored + model_config_find(config, PARAMETER_LAST_LAYER | PARAMETER_BIASES)->offset;
}

static inline bool model_config_is_sparse_linear(const model_config *config)
{
    return config->schema.sparse && !model_config_is_network(config) && !model_config_is_factors(config);
}

/* Turns a loss of scores into one in the user's units. With several targets that is their mean, as if each
 * were fitted equally well for its spread. */
double model_config_loss_unit(const model_config *config);

/* It borrows from the config, and has no class weights, no augmentation and no batch. */
model_spec model_config_spec(const model_config *config);

/* The model for a spec from model_config_spec. `charges` are those of model/sparse.h, or NULL. */
easgd_status model_config_build(const model_spec *spec, const double *charges, model **out, error *err);

/* Rewrites stored parameters as those of the same function of unscaled features and targets, and back. The
 * features of a network that does not start with a dense layer stay scaled, as does a factorisation machine.
 */
void model_config_unscale(const model_config *config, double *stored);
void model_config_scale(const model_config *config, double *stored);

void model_config_free(model_config *config);

extern const char *const loss_names[LOSS_COUNT];
