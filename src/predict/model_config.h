/* All that turns rows into predictions, apart from the parameters, and its place in a run file. */
#pragma once

#include "data/schema.h"
#include "model/model.h"
#include "options/settings.h"
#include "runfile/archive.h"

/* Starts zeroed. */
typedef struct blueprint {
    schema layout;
    count_list hidden; /* empty unless it is an mlp */
    loss_kind loss;
    element_type type;
    double *shift, *factor; /* as in `scaling`, and owned */
    double label_shift, label_factor;
} blueprint;

/* "linear", "logistic", "softmax" or "mlp". */
const char *blueprint_name(const blueprint *plan);

static inline size_t blueprint_outputs(const blueprint *plan)
{
    return plan->loss == LOSS_SOFTMAX ? plan->layout.classes.count : 1;
}

/* Of the first layer. */
static inline size_t blueprint_units(const blueprint *plan)
{
    return plan->hidden.count ? (size_t)plan->hidden.items[0] : blueprint_outputs(plan);
}

/* The weights and biases of the last layer, with which the stored parameters end. */
static inline size_t blueprint_last_layer(const blueprint *plan)
{
    size_t inputs =
        plan->hidden.count ? (size_t)plan->hidden.items[plan->hidden.count - 1] : plan->layout.width;
    return (inputs + 1) * blueprint_outputs(plan);
}

static inline bool blueprint_is_sparse_linear(const blueprint *plan)
{
    return plan->layout.sparse && plan->hidden.count == 0;
}

/* Weights and biases. A double, since a request may be absurd. */
double blueprint_parameters(const blueprint *plan);

/* Turns a loss of scaled targets into one in the user's units. */
static inline double blueprint_loss_unit(const blueprint *plan)
{
    return 1 / (plan->label_factor * plan->label_factor);
}

/* It borrows the blueprint's arrays, and has no class weights and no batch. */
model_spec blueprint_spec(const blueprint *plan);

/* The model for a spec from blueprint_spec. `charges` are those of model/sparse.h, or NULL. */
easgd_status blueprint_build(const model_spec *spec, const double *charges, model **out, error *err);

/* Rewrites stored parameters as those of the same function of unscaled features and targets, and back. */
void blueprint_unscale(const blueprint *plan, double *stored);
void blueprint_scale(const blueprint *plan, double *stored);

/* The sum over all layers of the squared weights, those of feature j times emphasis[j] if there is any. */
double blueprint_weight_norm(const blueprint *plan, const double *stored, const double *emphasis);

/* The text of /model/schema, which the caller frees. */
char *blueprint_text(const blueprint *plan, error *err);

/* Puts that text in a run file, with any scaling that is too long for it. */
void blueprint_store(const blueprint *plan, const char *text, archive *file, error *err);

/* Reads the model of a run. *stored gets its parameters, in the order of the file, for the caller to free. */
easgd_status blueprint_load(const char *path, blueprint *out, double **stored, error *err);

void blueprint_free(blueprint *plan);
