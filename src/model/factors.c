/* A factorisation machine: its memory, its start, and the way of rows through its loops. */
#include "model/factors.h"

#include "base/memory.h"
#include "base/random.h"
#include <string.h>

enum { SCORED_TOGETHER = 128, SCORED_ENTRIES = 1 << 14, MOST_UPCOMING = 256 };

typedef struct factor_model {
    model base;
    const factor_kernels *kernels;
    factor_work work;
    size_t entry_room; /* holds any one row */
    double start_deviation;
} factor_model;

void factors_list_parameters(const factor_shape *shape_of, parameter_table *table)
{
    parameter_table_add(table, (parameter){"factors.vectors", shape_of->features, shape_of->rank,
                                           .flags = PARAMETER_WEIGHTS});
    parameter_table_add(table,
                        (parameter){"factors.biases", shape_of->features, 1, .flags = PARAMETER_BIASES});
    parameter_table_add(table, (parameter){"factors.intercept", 1, 1, .flags = PARAMETER_BIASES});
}

static void initialise(const model *base, uint64_t seed, void *x)
{
    const factor_model *self = (const factor_model *)base;
    const factor_work *work = &self->work;
    random_stream stream = random_start(seed, "factors", 0);
    double width = sqrt(12) * self->start_deviation;
    memset(x, 0, base->size * element_size(base->spec.type));
    for (size_t j = 0; work->paces && j < work->features; j++)
        for (size_t k = 0; work->paces[j].vector_pace > 0 && k < work->rank; k++)
            scalar_set(base->spec.type, x, j * work->rank + k, width * (random_uniform(&stream) - 0.5));
}

/* Shuffled rows lie all over memory. */
static void fetch_rows(const batch *rows)
{
    const row_block *block = rows->block;
    size_t row_bytes = rows->count ? block->width * element_size(block->type) : 0;
    for (size_t i = 0; i < rows->count; i++)
        __builtin_prefetch(block->starts ? (const char *)(block->starts + batch_row(rows, i))
                                         : (const char *)block->values + batch_row(rows, i) * row_bytes);
    if (rows->count)
        loss_fetch_labels(rows);
}

static double forward_backward(model *base, const batch *rows, const void *x)
{
    factor_model *self = (factor_model *)base;
    self->kernels->gather(&self->work, rows, x);
    self->kernels->score_for_step(&self->work, x);
    fetch_rows(&(batch){base->upcoming.block, base->upcoming.rows, MIN(base->upcoming.count, MOST_UPCOMING)});
    return model_apply_loss(&base->spec, rows, self->work.scores, NULL).loss / (double)rows->count;
}

static void apply_gradient(model *base, update *step)
{
    factor_model *self = (factor_model *)base;
    self->kernels->apply_gradient(&self->work, step);
}

/* Numbers as many rows from `first` on as there is room for. */
static size_t take_rows(const factor_model *self, const batch *rows, size_t first, int64_t *numbers)
{
    size_t count = 0;
    for (size_t entries = 0; count < MIN(rows->count - first, SCORED_TOGETHER); count++) {
        size_t row = batch_row(rows, first + count);
        entries += row_block_start(rows->block, row + 1) - row_block_start(rows->block, row);
        if (entries > self->entry_room)
            break;
        numbers[count] = (int64_t)row;
    }
    return count;
}

static void score(model *base, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    factor_model *self = (factor_model *)base;
    int64_t numbers[SCORED_TOGETHER];
    batch part = {rows->block, numbers, 0};
    for (size_t first = 0; first < rows->count; first += part.count) {
        part.count = take_rows(self, rows, first, numbers);
        self->kernels->gather(&self->work, &part, x);
        self->kernels->score(&self->work, x);
        model_score found =
            model_apply_loss(&base->spec, &part, self->work.scores, outputs ? outputs + first : NULL);
        if (rows->block->labels)
            model_score_add(sums, found);
    }
}

static void copy_parameters(const model *self, const void *from, void *to)
{
    memmove(to, from, self->size * element_size(self->spec.type));
}

static void release(model *base)
{
    const factor_work *work = &((factor_model *)base)->work;
    void *owned[] = {work->columns,      work->paces,         work->starts, work->entry_features,
                     work->entry_values, work->scores,        work->sums,   work->seen_vectors,
                     work->seen_biases,  work->first_entries, base};
    for (size_t k = 0; k < COUNT_OF(owned); k++)
        free(owned[k]);
}

static const model_operations operations = {initialise,      forward_backward, apply_gradient, score,
                                            copy_parameters, copy_parameters,  release,        NULL};

static factor_input *list_columns(const model_spec *spec, error *err)
{
    factor_input *columns = allocate(spec->inputs, sizeof *columns, err);
    for (size_t j = 0, first = 0; columns && j < spec->inputs; first += MAX(columns[j].codes, 1), j++)
        columns[j] =
            (factor_input){first, spec->factors->codes[j], spec->scale.shift ? spec->scale.shift[j] : 0,
                           spec->scale.factor ? spec->scale.factor[j] : 1};
    return columns;
}

static void allocate_for_steps(factor_model *self, const factor_steps *steps, size_t entries, error *err)
{
    factor_work *work = &self->work;
    size_t size = element_size(self->base.spec.type);
    if (entries >= UINT32_MAX)
        fail(err, EASGD_ERR_INPUT, "a batch may have %zu entries, and the limit is %u; lower --batch",
             entries, UINT32_MAX - 1);
    work->curvature = steps->curvature;
    self->start_deviation = steps->start_deviation;
    work->sums = allocate_unzeroed(self->base.spec.largest_batch, work->rank * size, err);
    work->seen_vectors = allocate_unzeroed(entries, work->rank * size, err);
    work->seen_biases = allocate_unzeroed(entries, size, err);
    work->first_entries = allocate(work->features, sizeof *work->first_entries, err);
    if ((work->paces = allocate_unzeroed(work->features + 1, sizeof *work->paces, err)))
        memcpy(work->paces, steps->paces, (work->features + 1) * sizeof *work->paces);
}

easgd_status factors_create(const model_spec *spec, const factor_steps *steps, model **out, error *err)
{
    factor_model *self = allocate(1, sizeof *self, err);
    *out = NULL;
    if (!self)
        return err->status;
    const factor_shape *shape_of = spec->factors;
    size_t count = shape_of->features * (shape_of->rank + 1) + 1, size = element_size(spec->type);
    size_t rows = MAX(spec->largest_batch, SCORED_TOGETHER),
           stepped_entries = steps ? spec->largest_batch * steps->longest_row : 0;
    self->base = (model){.operations = &operations, .spec = *spec, .size = count, .stored_size = count};
    self->kernels = CHOOSE_VARIANT(factor_loops, spec->type);
    self->entry_room = MAX(MAX(spec->inputs, SCORED_ENTRIES), stepped_entries);
    self->work =
        (factor_work){.rank = shape_of->rank,
                      .features = shape_of->features,
                      .pairs = !spec->sparse && spec->inputs == 2 && shape_of->codes[0] && shape_of->codes[1],
                      .columns = spec->sparse ? NULL : list_columns(spec, err),
                      .sparse_factors = spec->scale.factor,
                      .starts = allocate(rows + 1, sizeof(size_t), err),
                      .entry_features = allocate_unzeroed(self->entry_room, sizeof(uint32_t), err),
                      .entry_values = allocate_unzeroed(self->entry_room, size, err),
                      .scores = allocate(rows, size, err)};
    if (steps)
        allocate_for_steps(self, steps, stepped_entries, err);
    if (failed(err))
        release(&self->base);
    else
        *out = &self->base;
    return err->status;
}
