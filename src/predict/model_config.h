/* All that turns rows into predictions, apart from the parameters, and its place in a run file. */
#pragma once

#include "data/schema.h"
#include "model/model.h"
#include "options/settings.h"
#include "runfile/archive.h"

/* Starts zeroed. */
typedef struct model_config {
    schema layout;
    count_list hidden; /* empty unless it is an mlp */
    loss_kind loss;
    element_type type;
    double *shift, *factor; /* as in `scaling`, and owned */
    double label_shift, label_factor;
} model_config;

/* "linear", "logistic", "softmax" or "mlp". */
const char *model_config_name(const model_config *plan);

static inline size_t model_config_outputs(const model_config *plan)
{
    return plan->loss == LOSS_SOFTMAX ? plan->layout.classes.count : 1;
}

/* Of the first layer. */
static inline size_t model_config_units(const model_config *plan)
{
    return plan->hidden.count ? (size_t)plan->hidden.items[0] : model_config_outputs(plan);
}

/* The weights and biases of the last layer, with which the stored parameters end. */
static inline size_t model_config_last_layer(const model_config *plan)
{
    size_t inputs =
        plan->hidden.count ? (size_t)plan->hidden.items[plan->hidden.count - 1] : plan->layout.width;
    return (inputs + 1) * model_config_outputs(plan);
}

static inline bool model_config_is_sparse_linear(const model_config *plan)
{
    return plan->layout.sparse && plan->hidden.count == 0;
}

/* Weights and biases. A double, since a request may be absurd. */
double model_config_parameters(const model_config *plan);

/* Turns a loss of scaled targets into one in the user's units. */
static inline double model_config_loss_unit(const model_config *plan)
{
    return 1 / (plan->label_factor * plan->label_factor);
}

/* It borrows the blueprint's arrays, and has no class weights and no batch. */
model_spec model_config_spec(const model_config *plan);

/* The model for a spec from model_config_spec. `charges` are those of model/sparse.h, or NULL. */
easgd_status model_config_build(const model_spec *spec, const double *charges, model **out, error *err);

/* Rewrites stored parameters as those of the same function of unscaled features and targets, and back. */
void model_config_unscale(const model_config *plan, double *stored);
void model_config_scale(const model_config *plan, double *stored);

/* The sum over all layers of the squared weights, those of feature j times emphasis[j] if there is any. */
double model_config_weight_norm(const model_config *plan, const double *stored, const double *emphasis);

/* The text of /model/schema, which the caller frees. */
char *model_config_text(const model_config *plan, error *err);

/* Puts that text in a run file, with any scaling that is too long for it. */
void model_config_store(const model_config *plan, const char *text, archive *file, error *err);

/* Reads the model of a run. *stored gets its parameters, in the order of the file, for the caller to free. */
easgd_status model_config_load(const char *path, model_config *out, double **stored, error *err);

void model_config_free(model_config *plan);
