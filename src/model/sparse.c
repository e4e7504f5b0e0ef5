/* Linear, logistic and softmax regression on CSR rows. A step costs its non-zeros, whatever the width. */
#include "model/sparse.h"

#include "base/memory.h"
#include "model/sparse_kernels.h"
#include <string.h>

enum { SCORED_TOGETHER = 256, MOST_UPCOMING = 64 };

typedef struct sparse_model {
    model base;
    const sparse_kernels *kernels;
    sparse_work work;
    void *traits;
    bool charged;
    batch last_batch;
    int64_t awaited; /* the first of the upcoming rows */
} sparse_model;

static void initialise(const model *self, uint64_t seed, void *x)
{
    (void)seed;
    memset(x, 0, self->size * element_size(self->spec.type));
}

/* Leaves the derivatives of the rows' mean loss in the scores. */
static model_score apply_loss(sparse_model *self, const batch *rows, const void *x, double *predictions)
{
    loss_fetch_labels(rows);
    for (size_t i = 0; i < rows->count; i++)
        __builtin_prefetch(rows->block->starts + batch_row(rows, i));
    self->kernels->score(&self->work, rows, x);
    return model_apply_loss(&self->base.spec, rows, self->work.scores, predictions);
}

static double forward_backward(model *base, const batch *rows, const void *x)
{
    sparse_model *self = (sparse_model *)base;
    sparse_work *work = &self->work;
    self->last_batch = *rows;
    work->fetched = rows->rows && rows->rows[0] == self->awaited ? work->upcoming.count : 0;
    work->upcoming = base->upcoming;
    work->upcoming.count = MIN(work->upcoming.count, MOST_UPCOMING);
    self->awaited = work->upcoming.count ? work->upcoming.rows[0] : -1;
    return apply_loss(self, rows, x, NULL).loss / (double)rows->count;
}

static void apply_gradient(model *base, update *step)
{
    sparse_model *self = (sparse_model *)base;
    self->kernels->apply_gradient(&self->work, &self->last_batch, step);
    if (!self->charged)
        update_penalise_later(step, 0, base->spec.inputs * base->spec.loss.outputs);
}

static void score(model *base, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    int64_t numbers[SCORED_TOGETHER];
    sparse_work *work = &((sparse_model *)base)->work;
    work->fetched = work->upcoming.count = 0;
    for (size_t first = 0; first < rows->count; first += SCORED_TOGETHER) {
        batch part = {rows->block, numbers, MIN(rows->count - first, SCORED_TOGETHER)};
        for (size_t i = 0; i < part.count; i++)
            numbers[i] = (int64_t)batch_row(rows, first + i);
        model_score found = apply_loss((sparse_model *)base, &part, x,
                                       outputs ? outputs + first * base->spec.loss.outputs : NULL);
        if (rows->block->labels)
            model_score_add(sums, found);
    }
}

/* Transposes weights of rows x columns, and copies the biases after them. */
static void transpose(const model *self, size_t rows, size_t columns, const void *from, void *to)
{
    size_t size = element_size(self->spec.type), moved = self->spec.loss.outputs > 1 ? rows * columns : 0;
    for (size_t i = 0; moved > 0 && i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            scalar_set(self->spec.type, to, j * rows + i, scalar_get(self->spec.type, from, i * columns + j));
    memcpy((char *)to + moved * size, (const char *)from + moved * size, (self->size - moved) * size);
}

static void to_stored(const model *self, const void *x, void *stored)
{
    transpose(self, self->spec.inputs, self->spec.loss.outputs, x, stored);
}

static void from_stored(const model *self, const void *stored, void *x)
{
    transpose(self, self->spec.loss.outputs, self->spec.inputs, stored, x);
}

static void release(model *base)
{
    sparse_model *self = (sparse_model *)base;
    free(self->traits);
    free(self->work.scores);
    free(self->work.sums);
    free(self->work.met);
    free(self->work.touched);
    free(self);
}

static const model_operations operations = {initialise, forward_backward, apply_gradient, score,
                                            to_stored,  from_stored,      release,        NULL};

static void *pack_traits(const model_spec *spec, const double *charges, error *err)
{
    size_t size = 2 * element_size(spec->type);
    char *traits = allocate(spec->inputs, size, err);
    for (size_t j = 0; traits && j < spec->inputs; j++) {
        double pair[2] = {spec->scale.factor ? spec->scale.factor[j] : 1, charges ? charges[j] : 0};
        elements_convert(2, ELEMENT_F64, pair, spec->type, traits + j * size);
    }
    return traits;
}

easgd_status sparse_create(const model_spec *spec, const double *charges, model **out, error *err)
{
    sparse_model *self = allocate(1, sizeof *self, err);
    *out = NULL;
    if (!self)
        return err->status;
    size_t count = (spec->inputs + 1) * spec->loss.outputs, size = element_size(spec->type);
    size_t rows = MAX(spec->largest_batch, SCORED_TOGETHER);
    self->base = (model){.operations = &operations, .spec = *spec, .size = count, .stored_size = count};
    self->kernels = CHOOSE_VARIANT(sparse_loops, spec->type);
    self->charged = charges != NULL;
    if (spec->scale.factor || charges)
        self->traits = pack_traits(spec, charges, err);
    self->work = (sparse_work){.width = spec->inputs,
                               .outputs = spec->loss.outputs,
                               .traits = self->traits,
                               .scores = allocate(rows, spec->loss.outputs * size, err)};
    if (spec->largest_batch > 0) {
        self->work.sums = allocate(count, size, err);
        self->work.met = allocate(spec->inputs, sizeof *self->work.met, err);
        self->work.touched = allocate_unzeroed(spec->inputs + 1, sizeof *self->work.touched, err);
    }
    if (failed(err))
        release(&self->base);
    else
        *out = &self->base;
    return err->status;
}
