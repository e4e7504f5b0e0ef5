/* A model on its data, and the best constant prediction that it must beat. */
#include "train/problem.h"

#include "dataset/host_local.h"
#include "train/resolve.h"
#include <float.h>
#include <math.h>
#include <stdlib.h>

int64_t problem_rows(const problem *prepared) { return dataset_rows(prepared->data); }

static double class_entropy(const problem *prepared)
{
    const statistics *facts = prepared->facts;
    double total = 0, sum = 0; /* of the classes' masses m, and of m log m */
    for (size_t k = 0; k < facts->classes; k++) {
        double mass = facts->class_rows[k] * (prepared->class_weights ? prepared->class_weights[k] : 1);
        total += mass;
        sum += mass > 0 ? mass * log(mass) : 0;
    }
    return fmax(total * log(total) - sum, 0) / (double)facts->rows;
}

/* A class with no training rows counts as half a row. */
static double log_mass(const problem *prepared, size_t k)
{
    double rows = prepared->facts->class_rows[k];
    return log(
        fmax(rows * (prepared->class_weights ? prepared->class_weights[k] : 1), rows > 0 ? DBL_MIN : 0.5));
}

void problem_weigh_classes(problem *prepared)
{
    size_t outputs = model_config_outputs(&prepared->config);
    prepared->baseline = class_entropy(prepared);
    if (prepared->config.loss == LOSS_LOGISTIC)
        *prepared->constants = log_mass(prepared, 1) - log_mass(prepared, 0);
    for (size_t k = 0; prepared->config.loss == LOSS_SOFTMAX && k < outputs; k++)
        prepared->constants[k] =
            log_mass(prepared, k) - log((double)dataset_rows(prepared->data) / (double)outputs);
}

model_spec problem_spec(const problem *prepared, const settings *s)
{
    model_spec spec = model_config_spec(&prepared->config);
    spec.loss.class_weights = prepared->class_weights;
    spec.loss.weight_factor = 1 / prepared->facts->weight_mean;
    spec.loss.smoothing = s->has.label_smoothing ? s->label_smoothing : 0;
    spec.augment = resolve_augmentation(s, &(error){0});
    spec.augment.epoch_rows = dataset_rows(prepared->data);
    bool numbered = dataset_resident(prepared->data) && !dataset_is_host_local(prepared->data);
    spec.folds = !uses_folds(s) ? FOLDS_NONE : numbered ? FOLDS_BY_NUMBER : FOLDS_BY_CONTENT;
    spec.gate_l1 = s->gate_l1;
    spec.seed = (uint64_t)s->seed;
    return spec;
}

void problem_free(problem *prepared)
{
    if (!prepared)
        return;
    if (!prepared->borrows_rows) {
        dataset_close(prepared->validation_files);
        dataset_close(prepared->data);
    }
    model_config_free(&prepared->config);
    feature_usage_free(&prepared->usage);
    free(prepared->class_weights);
    free(prepared->constants);
    free(prepared->penalties);
    free(prepared->matrix);
    free(prepared->start);
    json_decref(prepared->identity);
    free(prepared);
}
