/* Chooses the model, and how it is fitted, from what one pass over the data found. */
#pragma once

#include "train/hyperparameters.h"
#include "train/standardise.h"

/* Each pointer is NULL unless it was given. */
typedef struct model_request {
    const char *name;
    const count_list *hidden;
    const char *layers, *activation, *loss;
    const count_list *shape;
    bool may_embed; /* the options leave room for the network of a table */
    size_t members; /* zero if that network is to have its own number */
    double dropout;
} model_request;

/* Fills in all of the config but its type and its scaling. It is to be freed after a failure too. */
easgd_status architecture_choose(model_request given, const schema *columns, const statistics *facts,
                                 model_config *out, error *err);

/* The least that the data's magnitudes need. `stored` is the type of its values. */
element_type architecture_precision(const model_config *config, const statistics *facts, element_type stored);

/* Whether products in bfloat16 would save time. */
bool architecture_gains_by_rounding(const model_config *config);

/* The one that suits the model, where the optimizer and the learning rate leave it open. */
precondition_kind architecture_precondition(const model_config *config, const statistics *facts, double l2);

/* The name of the one that suits the model. `method` is NULL for a single worker's. */
const char *architecture_optimizer(const model_config *config, int64_t rows, precondition_kind precondition,
                                   const method_traits *method);
