/* Chooses how each target becomes a score, and finds the best constant prediction. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"

typedef struct target_request {
    enum { TARGETS_AUTOMATIC, TARGETS_LINEAR, TARGETS_LOGARITHMIC } scale;
    double huber_delta;            /* in the units of what is fitted; 0 to choose it */
    bool unscaled;                 /* a score is to be in those units itself */
    const target_scaling *earlier; /* of a warm start, whose logarithms stay; or NULL */
} target_request;

/* Collective. Fills in the config's targets, and `constants` with a score for each. Returns their loss in the
 * user's units. Refuses targets that the loss or the scale cannot take. */
double targets_choose(const comm *world, const target_request *request, dataset *data, model_config *config,
                      double *constants, const logger *logs, error *err);
