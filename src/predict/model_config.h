/* All that turns rows into predictions, apart from the parameters, and its place in a run file. */
#pragma once

#include "data/schema.h"
#include "model/model.h"
#include "options/settings.h"
#include "runfile/archive.h"

/* Starts zeroed. */
typedef struct model_config {
    schema schema;
    count_list hidden; /* empty unless it is an mlp */
    loss_kind loss;
    parameter_table parameters; /* see model_config_list_parameters */
    element_type type;
    double *shift, *factor; /* as in `scaling`, and owned */
    double label_shift, label_factor;
} model_config;

/* "linear", "logistic", "softmax" or "mlp". */
const char *model_config_name(const model_config *config);

static inline size_t model_config_outputs(const model_config *config)
{
    return config->loss == LOSS_SOFTMAX ? config->schema.classes.count : 1;
}

/* Fills in `parameters`, once the schema, the hidden layers and the loss are there. */
void model_config_list_parameters(model_config *config);

/* The parameter that has all the flags. */
static inline const parameter *model_config_find(const model_config *config, unsigned flags)
{
    return parameter_find(&config->parameters, flags);
}

static inline double *model_config_output_biases(const model_config *config, double *stored)
{
    return stored + model_config_find(config, PARAMETER_LAST_LAYER | PARAMETER_BIASES)->offset;
}

static inline bool model_config_is_sparse_linear(const model_config *config)
{
    return config->schema.sparse && config->hidden.count == 0;
}

/* Turns a loss of scaled targets into one in the user's units. */
static inline double model_config_loss_unit(const model_config *config)
{
    return 1 / (config->label_factor * config->label_factor);
}

/* It borrows the config's arrays, and has no class weights and no batch. */
model_spec model_config_spec(const model_config *config);

/* The model for a spec from model_config_spec. `charges` are those of model/sparse.h, or NULL. */
easgd_status model_config_build(const model_spec *spec, const double *charges, model **out, error *err);

/* Rewrites stored parameters as those of the same function of unscaled features and targets, and back. */
void model_config_unscale(const model_config *config, double *stored);
void model_config_scale(const model_config *config, double *stored);

/* The text of /model/schema, which the caller frees. */
char *model_config_text(const model_config *config, error *err);

/* Puts that text in a run file, with any scaling that is too long for it. */
void model_config_store(const model_config *config, const char *text, archive *file, error *err);

/* Reads the model of a run. *stored gets its parameters, in the order of the file, for the caller to free. */
easgd_status model_config_load(const char *path, model_config *out, double **stored, error *err);

void model_config_free(model_config *config);
