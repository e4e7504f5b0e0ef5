/* Sums a linear model's loss and gradient with the kernels of its steps. */
#include "train/full_batch.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include "predict/model_config.h"
#include <cblas.h>
#include <float.h>
#include <string.h>

enum { ROWS_TOGETHER = 256 };

easgd_status full_batch_create(const full_batch_config *config, full_batch *out, error *err)
{
    *out = (full_batch){.config = *config};
    model_spec *spec = &out->config.spec;
    spec->largest_batch = ROWS_TOGETHER;
    spec->rounds = false;
    spec->loss.weight_factor = 1 / config->facts->weight_mean;
    if (model_config_build(spec, NULL, &out->model, err) != EASGD_OK)
        return err->status;
    out->weights = *parameter_find(&spec->plan->parameters, PARAMETER_WEIGHTS);
    out->biases = *parameter_find(&spec->plan->parameters, PARAMETER_BIASES);
    out->x = allocate(out->model->size, element_size(spec->type), err);
    out->gradient = allocate(out->model->size, element_size(spec->type), err);
    out->stored = allocate(out->model->stored_size, element_size(spec->type), err);
    out->product = allocate(config->matrix ? out->model->stored_size : 0, sizeof(double), err);
    out->active = allocate_unzeroed(spec->inputs, sizeof *out->active, err);
    out->mean = allocate_unzeroed(spec->inputs, sizeof *out->mean, err);
    out->variance = allocate_unzeroed(spec->inputs, sizeof *out->variance, err);
    for (size_t j = 0; j < spec->inputs && !failed(err); j++) {
        if (!config->matrix && config->presence && config->presence[j] == 0)
            continue;
        double factor = spec->scale.factor ? spec->scale.factor[j] : 1;
        out->mean[out->active_count] =
            (config->facts->mean[j] - (spec->scale.shift ? spec->scale.shift[j] : 0)) * factor;
        out->variance[out->active_count] = config->facts->variance[j] * factor * factor;
        out->active[out->active_count++] = (int32_t)j;
    }
    out->size = (out->active_count + 1) * spec->loss.outputs;
    return err->status;
}

void full_batch_free(full_batch *fit)
{
    model_free(fit->model);
    free(fit->x);
    free(fit->gradient);
    free(fit->stored);
    free(fit->product);
    free(fit->active);
    free(fit->mean);
    free(fit->variance);
}

/* Where entry i of output k's part of a point lies among the stored parameters. */
static size_t stored_place(const full_batch *fit, size_t k, size_t i)
{
    return i < fit->active_count ? fit->weights.offset + k * fit->weights.columns + (size_t)fit->active[i]
                                 : fit->biases.offset + k;
}

void full_batch_to_point(full_batch *fit, const void *x, double *point)
{
    model_to_stored(fit->model, x, fit->stored);
    for (size_t k = 0; k < fit->config.spec.loss.outputs; k++)
        for (size_t i = 0; i <= fit->active_count; i++)
            *point++ = scalar_get(fit->config.spec.type, fit->stored, stored_place(fit, k, i));
}

void full_batch_to_parameters(full_batch *fit, const double *point, void *x)
{
    element_type type = fit->config.spec.type;
    memset(fit->stored, 0, fit->model->stored_size * element_size(type));
    for (size_t k = 0; k < fit->config.spec.loss.outputs; k++)
        for (size_t i = 0; i <= fit->active_count; i++)
            scalar_set(type, fit->stored, stored_place(fit, k, i), *point++);
    model_from_stored(fit->model, fit->stored, x);
}

void full_batch_begin(full_batch *fit, const double *point)
{
    full_batch_to_parameters(fit, point, fit->x);
    memset(fit->gradient, 0, fit->model->size * element_size(fit->config.spec.type));
    fit->loss = 0;
}

void full_batch_add(full_batch *fit, const batch *rows)
{
    for (size_t first = 0; first < rows->count; first += ROWS_TOGETHER) {
        batch part = {rows->block, rows->rows + first, MIN(rows->count - first, ROWS_TOGETHER)};
        update collector = update_collector(fit->config.spec.type, fit->gradient);
        collector.learning_rate *= (double)part.count;
        fit->loss += model_forward_backward(fit->model, &part, fit->x) * (double)part.count;
        model_apply_gradient(fit->model, &collector);
    }
}

static double penalty_of(const full_batch *fit, size_t i)
{
    return fit->config.l2 * (fit->config.penalties ? fit->config.penalties[fit->active[i]] : 1);
}

double full_batch_end(full_batch *fit, const double *point, double rows, bool penalised, double *gradient)
{
    double value = fit->loss / rows;
    full_batch_to_point(fit, fit->gradient, gradient);
    for (size_t k = 0; k < fit->config.spec.loss.outputs; k++)
        for (size_t i = 0; i <= fit->active_count; i++, point++, gradient++) {
            double pull = penalised && i < fit->active_count ? penalty_of(fit, i) * *point : 0;
            value += pull * *point / 2;
            *gradient = *gradient / rows + pull;
        }
    return value;
}

/* The inverse Hessian as it would be if the centred features were uncorrelated. */
static void divide_by_diagonal(const full_batch *fit, double *weights)
{
    double *bias = weights + fit->active_count, offset = 0;
    for (size_t i = 0; i < fit->active_count; i++) {
        double diagonal = fit->config.curvature * fit->variance[i] + penalty_of(fit, i);
        weights[i] = diagonal > 0 ? (weights[i] - fit->mean[i] * *bias) / diagonal : 0;
        offset += fit->mean[i] * weights[i];
    }
    *bias = *bias / fit->config.curvature - offset;
}

void full_batch_precondition(void *self, double *point)
{
    const full_batch *fit = self;
    size_t outputs = fit->config.spec.loss.outputs;
    int side = (int)fit->active_count + 1;
    for (size_t k = 0; !fit->config.matrix && k < outputs; k++)
        divide_by_diagonal(fit, point + k * (fit->active_count + 1));
    if (!fit->config.matrix)
        return;
    if (outputs == 1)
        cblas_dsymv(CblasRowMajor, CblasUpper, side, 1 / fit->config.curvature, fit->config.matrix, side,
                    point, 1, 0, fit->product, 1);
    else
        cblas_dsymm(CblasRowMajor, CblasRight, CblasUpper, (int)outputs, side, 1 / fit->config.curvature,
                    fit->config.matrix, side, point, side, 0, fit->product, side);
    memcpy(point, fit->product, fit->size * sizeof *point);
}

double full_batch_rounding(const full_batch *fit)
{
    return fit->config.spec.type == ELEMENT_F32 ? FLT_EPSILON : 64 * DBL_EPSILON;
}
