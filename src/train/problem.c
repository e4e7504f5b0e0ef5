/* A model on its data, and the best constant prediction that it must beat. */
#include "train/problem.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

int64_t problem_rows(const problem *task) { return dataset_rows(task->data); }

double problem_baseline(const problem *task)
{
    const statistics *facts = dataset_statistics(task->data);
    if (task->plan.loss == LOSS_SQUARED)
        return facts->label_variance / 2;
    double total = 0, sum = 0; /* of the classes' masses m, and of m log m */
    for (size_t k = 0; k < facts->classes; k++) {
        double mass = facts->class_rows[k] * (task->class_weights ? task->class_weights[k] : 1);
        total += mass;
        sum += mass > 0 ? mass * log(mass) : 0;
    }
    return fmax(total * log(total) - sum, 0) / (double)facts->rows;
}

/* A class with no training rows counts as half a row. */
static double log_mass(const problem *task, size_t k)
{
    double rows = dataset_statistics(task->data)->class_rows[k];
    return log(fmax(rows * (task->class_weights ? task->class_weights[k] : 1), rows > 0 ? DBL_MIN : 0.5));
}

void problem_constant_scores(const problem *task, double *out)
{
    const model_config *plan = &task->plan;
    size_t outputs = model_config_outputs(plan);
    if (plan->loss == LOSS_SQUARED)
        *out = (dataset_statistics(task->data)->label_mean - plan->label_shift) * plan->label_factor;
    else if (plan->loss == LOSS_LOGISTIC)
        *out = log_mass(task, 1) - log_mass(task, 0);
    for (size_t k = 0; plan->loss == LOSS_SOFTMAX && k < outputs; k++)
        out[k] = log_mass(task, k) - log((double)dataset_rows(task->data) / (double)outputs);
}

void problem_free(problem *task)
{
    if (!task)
        return;
    dataset_close(task->validation_files);
    dataset_close(task->data);
    model_config_free(&task->plan);
    free(task->class_weights);
    free(task->penalties);
    free(task->matrix);
    free(task->start);
    json_decref(task->identity);
    free(task);
}
