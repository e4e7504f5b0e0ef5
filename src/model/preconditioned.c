/* A model without hidden layers whose gradient is reshaped on its way to the update. */
#include "model/preconditioned.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include <cblas.h>
#include <string.h>

typedef struct preconditioned {
    model base;
    model *inner;
    void *gradient, *penalties; /* laid out like the parameters */
    void *matrix;
    void *stored;   /* the gradient in the stored layout */
    void *extended; /* 2 x (inputs + 1): an output's weights and bias side by side, before and after */
} preconditioned;

static model *inner_of(const model *self) { return ((const preconditioned *)self)->inner; }

static void add_penalty(const preconditioned *self, const void *x)
{
    if (self->base.spec.type == ELEMENT_F32)
        for (size_t i = 0; i < self->base.size; i++)
            ((float *)self->gradient)[i] += ((const float *)self->penalties)[i] * ((const float *)x)[i];
    else
        for (size_t i = 0; i < self->base.size; i++)
            ((double *)self->gradient)[i] += ((const double *)self->penalties)[i] * ((const double *)x)[i];
}

static void multiply_by_matrix(preconditioned *self)
{
    const model_spec *spec = &self->base.spec;
    size_t size = element_size(spec->type), weights = spec->inputs * size;
    int n = (int)spec->inputs + 1;
    char *stored = self->stored, *before = self->extended, *after = before + weights + size;
    model_to_stored(self->inner, self->gradient, stored);
    for (size_t k = 0; k < spec->loss.outputs; k++) {
        char *bias = stored + spec->loss.outputs * weights + k * size;
        memcpy(before, stored + k * weights, weights);
        memcpy(before + weights, bias, size);
        if (spec->type == ELEMENT_F32)
            cblas_sgemv(CblasRowMajor, CblasNoTrans, n, n, 1, self->matrix, n, (void *)before, 1, 0,
                        (void *)after, 1);
        else
            cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 1, self->matrix, n, (void *)before, 1, 0,
                        (void *)after, 1);
        memcpy(stored + k * weights, after, weights);
        memcpy(bias, after + weights, size);
    }
    model_from_stored(self->inner, stored, self->gradient);
}

static double forward_backward(model *base, const batch *rows, const void *x)
{
    preconditioned *self = (preconditioned *)base;
    self->inner->position = base->position;
    double loss = model_forward_backward(self->inner, rows, x);
    memset(self->gradient, 0, base->size * element_size(base->spec.type));
    update collector = update_collector(base->spec.type, self->gradient);
    model_apply_gradient(self->inner, &collector);
    if (self->penalties)
        add_penalty(self, x);
    if (self->matrix)
        multiply_by_matrix(self);
    return loss;
}

static void apply_gradient(model *base, update *step)
{
    update_range(step, 0, base->size, ((preconditioned *)base)->gradient, false);
}

static void initialise(const model *self, uint64_t seed, void *x)
{
    model_initialise(inner_of(self), seed, x);
}

static void score(model *self, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    model_evaluate(inner_of(self), rows, x, sums, outputs);
}

static void to_stored(const model *self, const void *x, void *stored)
{
    model_to_stored(inner_of(self), x, stored);
}

static void from_stored(const model *self, const void *stored, void *x)
{
    model_from_stored(inner_of(self), stored, x);
}

static void release(model *base)
{
    preconditioned *self = (preconditioned *)base;
    model_free(self->inner);
    free(self->gradient);
    free(self->penalties);
    free(self->matrix);
    free(self->stored);
    free(self->extended);
    free(self);
}

static const model_operations operations = {initialise, forward_backward, apply_gradient, score,
                                            to_stored,  from_stored,      release,        NULL};

easgd_status preconditioned_wrap(model **inner, const preconditioner *config, error *err)
{
    const model_spec *spec = &(*inner)->spec;
    size_t size = element_size(spec->type), n = spec->inputs + 1;
    preconditioned *self = allocate(1, sizeof *self, err);
    if (!self)
        return err->status;
    self->base = **inner;
    self->base.operations = &operations;
    self->base.matrix_count = 0;
    self->gradient = allocate(self->base.size, size, err);
    self->stored = allocate(self->base.stored_size, size, err);
    self->extended = allocate(2 * n, size, err);
    if (config->matrix && (self->matrix = allocate(n * n, size, err)))
        elements_convert(n * n, ELEMENT_F64, config->matrix, spec->type, self->matrix);
    if (config->penalties)
        self->penalties = allocate(self->base.size, size, err);
    if (failed(err)) {
        release(&self->base);
        return err->status;
    }
    if (config->penalties) {
        for (size_t k = 0; k < spec->loss.outputs; k++)
            elements_convert(spec->inputs, ELEMENT_F64, config->penalties, spec->type,
                             (char *)self->stored + k * spec->inputs * size);
        model_from_stored(*inner, self->stored, self->penalties);
    }
    self->inner = *inner;
    *inner = &self->base;
    return EASGD_OK;
}
