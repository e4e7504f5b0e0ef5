/* Gives each member of an ensemble its rows, and averages their scores. */
#include "model/ensemble.h"

#include "base/memory.h"
#include "base/random.h"
#include "data/fingerprint.h"
#include "kernel/exchange.h"
#include "model/network.h"

typedef struct ensemble {
    model base;
    size_t count, capacity; /* members, and rows that each scores at once */
    network **members;
    bool *has_gradient; /* a small batch may leave a member no rows */
    size_t *folds;      /* of the rows in hand */
    int64_t *rows;      /* one member's share of them */
    panel_matrix *matrices;
} ensemble;

/* By number, every stretch of `count` rows has one of each fold, so the folds are even also in sorted data.
 * They come in a random rotation, since data may repeat with that period. */
static size_t fold_of(const ensemble *self, const row_block *block, size_t row)
{
    uint64_t seed = self->base.spec.seed;
    if (self->base.spec.folds == FOLDS_BY_NUMBER)
        return (random_mix(random_mix(seed) + row / self->count) % self->count + row) % self->count;
    size_t size = element_size(block->type), first = row_block_start(block, row);
    uint64_t hash = fingerprint_bytes(seed, row_labels(block, row), sizeof(double));
    return fingerprint_bytes(hash, (const char *)block->values + first * size,
                             (row_block_start(block, row + 1) - first) * size) %
           self->count;
}

static void find_folds(ensemble *self, const batch *rows, size_t first, size_t count)
{
    bool folded = self->base.spec.folds != FOLDS_NONE;
    for (size_t i = 0; i < count; i++)
        self->folds[i] = folded ? fold_of(self, rows->block, batch_row(rows, first + i)) : self->count;
}

/* Of the rows that find_folds had, those that are in a fold, or those that are not. */
static batch select_rows(ensemble *self, const batch *rows, size_t first, size_t count, size_t fold,
                         bool inside)
{
    batch chosen = {rows->block, self->rows, 0};
    for (size_t i = 0; i < count; i++) {
        self->rows[chosen.count] = (int64_t)batch_row(rows, first + i);
        chosen.count += (self->folds[i] == fold) == inside;
    }
    return chosen;
}

static double forward_backward(model *base, const batch *rows, const void *x)
{
    ensemble *self = (ensemble *)base;
    double loss = 0, scored = 0;
    find_folds(self, rows, 0, rows->count);
    for (size_t m = 0; m < self->count; m++) {
        model *member = &self->members[m]->base;
        batch own = select_rows(self, rows, 0, rows->count, m, false);
        member->position = base->position;
        if ((self->has_gradient[m] = own.count > 0))
            loss += model_forward_backward(member, &own, x) * (double)own.count;
        scored += (double)own.count;
    }
    return loss / scored;
}

static void apply_gradient(model *base, update *step)
{
    ensemble *self = (ensemble *)base;
    for (size_t m = 0; m < self->count; m++)
        if (self->has_gradient[m])
            model_apply_gradient(&self->members[m]->base, step);
}

static void score(model *base, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    ensemble *self = (ensemble *)base;
    element_type type = base->spec.type;
    for (size_t first = 0; first < rows->count; first += self->capacity) {
        batch chunk = {rows->block, self->rows, MIN(rows->count - first, self->capacity)};
        for (size_t i = 0; i < chunk.count; i++)
            self->rows[i] = (int64_t)batch_row(rows, first + i);
        loss_job job = network_score_chunk(self->members[0], &chunk, x);
        for (size_t m = 1; m < self->count; m++)
            vector_add(type, chunk.count * job.stride, 1,
                       network_score_chunk(self->members[m], &chunk, x).scores, job.scores);
        vector_scale(type, chunk.count * job.stride, 1 / (double)self->count, job.scores);
        job.predictions = outputs ? outputs + first * base->spec.loss.outputs : NULL;
        loss_apply(type, &job);
        if (rows->block->labels)
            model_score_add(sums, job.sums);
    }
}

void ensemble_evaluate_out_of_fold(model *base, const batch *rows, const void *x, model_score *sums)
{
    ensemble *self = (ensemble *)base;
    for (size_t first = 0; first < rows->count; first += self->capacity) {
        size_t count = MIN(rows->count - first, self->capacity);
        find_folds(self, rows, first, count);
        for (size_t m = 0; m < self->count; m++) {
            batch unseen = select_rows(self, rows, first, count, m, true);
            model_evaluate(&self->members[m]->base, &unseen, x, sums, NULL);
        }
    }
}

static void measure(model *base, const batch *rows, void *x)
{
    ensemble *self = (ensemble *)base;
    for (size_t m = 0; m < self->count; m++)
        model_measure(&self->members[m]->base, rows, x);
}

static const model *first_member(const model *base) { return &((const ensemble *)base)->members[0]->base; }

static void initialise(const model *base, uint64_t seed, void *x)
{
    model_initialise(first_member(base), seed, x);
}

static void to_stored(const model *base, const void *x, void *stored)
{
    model_to_stored(first_member(base), x, stored);
}

static void from_stored(const model *base, const void *stored, void *x)
{
    model_from_stored(first_member(base), stored, x);
}

static void release(model *base)
{
    ensemble *self = (ensemble *)base;
    for (size_t m = 0; self->members && m < self->count; m++)
        model_free((model *)self->members[m]);
    free((void *)self->members);
    free(self->has_gradient);
    free(self->folds);
    free(self->rows);
    free(self->matrices);
    free(self);
}

static const model_operations operations = {initialise, forward_backward, apply_gradient, score,
                                            to_stored,  from_stored,      release,        measure};

static void adopt_members(ensemble *self, error *err)
{
    const model *first = &self->members[0]->base;
    size_t each = first->matrix_count, most_rows = MAX(self->members[0]->capacity, first->spec.largest_batch);
    self->capacity = self->members[0]->capacity;
    self->base.size = first->size;
    self->base.stored_size = first->stored_size;
    self->has_gradient = allocate(self->count, sizeof *self->has_gradient, err);
    self->folds = allocate(most_rows, sizeof *self->folds, err);
    self->rows = allocate(most_rows, sizeof *self->rows, err);
    self->base.matrices = self->matrices = allocate(self->count * each, sizeof *self->matrices, err);
    for (size_t k = 0; k < self->count * each && !failed(err); k++)
        self->matrices[self->base.matrix_count++] = self->members[k / each]->base.matrices[k % each];
}

easgd_status ensemble_create(const model_spec *spec, model **out, error *err)
{
    ensemble *self = allocate(1, sizeof *self, err);
    *out = NULL;
    if (!self)
        return err->status;
    *self = (ensemble){.base = {.operations = &operations, .spec = *spec}, .count = plan_members(spec->plan)};
    self->members = (network **)allocate(self->count, sizeof *self->members, err);
    for (size_t m = 0; m < self->count && !failed(err); m++) {
        model_spec own = *spec;
        own.seed = random_mix(spec->seed + 1) ^ random_mix(m);
        self->members[m] = network_create_member(&own, m, err);
    }
    if (!failed(err))
        adopt_members(self, err);
    if (failed(err))
        release(&self->base);
    else
        *out = &self->base;
    return err->status;
}
