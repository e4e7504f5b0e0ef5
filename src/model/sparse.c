/* Linear, logistic and softmax regression on CSR rows. A step costs its non-zeros, whatever the width. */
#include "model/sparse.h"

#include "base/memory.h"
#include "kernel/rule.h"
#include "model/sparse_kernels.h"
#include <string.h>

enum { SCORED_TOGETHER = 256, MOST_UPCOMING = 64, HANDED_TOGETHER = 256 };

/* Past this width, a second table of the features costs a step a quarter of its time in cache misses. */
enum { WIDEST_UNROUNDED = 1 << 18 };

/* Scored entries for each feature that repay a folded copy. */
enum { FOLDING_ENTRIES = 2 };

typedef struct sparse_model {
    model base;
    const sparse_kernels *kernels;
    sparse_work work;
    bool charged;
    batch last_batch;
    void *folded, *folded_factors; /* see sparse_fold; the second is where work.factors waits */
} sparse_model;

static void initialise(const model *self, uint64_t seed, void *x)
{
    (void)seed;
    memset(x, 0, self->size * element_size(self->spec.type));
}

static void fetch_starts_and_labels(const batch *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        __builtin_prefetch(rows->block->starts + batch_row(rows, i));
    if (rows->count > 0)
        loss_fetch_labels(rows);
}

static double forward_backward(model *base, const batch *rows, const void *x)
{
    sparse_model *self = (sparse_model *)base;
    sparse_work *work = &self->work;
    self->last_batch = *rows;
    work->upcoming = base->upcoming;
    work->upcoming.count = MIN(work->upcoming.count, MOST_UPCOMING);
    fetch_starts_and_labels(work->upcoming.count < rows->count ? rows : &work->upcoming);
    self->kernels->score(work, rows, x, true);
    return model_apply_loss(&base->spec, rows, work->scores, NULL).loss / (double)rows->count;
}

/* Hands over the sums of the touched features, and zeroes them. */
static void hand_over_sums(sparse_work *work, update *step)
{
    size_t outputs = work->outputs, bytes = outputs * element_size(step->type);
    union {
        float narrow[HANDED_TOGETHER];
        double wide[HANDED_TOGETHER];
    } listed;
    for (size_t done = 0; done < work->touched_count; done += HANDED_TOGETHER) {
        const int32_t *columns = work->touched + done;
        size_t count = MIN(work->touched_count - done, HANDED_TOGETHER);
        for (size_t k = 0; k < count; k++) {
            size_t j = (size_t)columns[k];
            char *sums = (char *)work->sums + j * bytes;
            work->met[j] = false;
            if (outputs == 1) {
                scalar_set(step->type, &listed, k, scalar_get(step->type, sums, 0));
                scalar_set(step->type, sums, 0, 0);
            } else {
                update_range(step, j * outputs, outputs, sums, false);
                memset(sums, 0, bytes);
            }
        }
        if (outputs == 1)
            update_listed(step, 0, count, columns, &listed, 1);
    }
    work->touched_count = 0;
}

static void hand_over_biases(const sparse_work *work, size_t rows, update *step)
{
    size_t outputs = work->outputs, weights = work->width * outputs;
    void *sums = (char *)work->sums + weights * element_size(step->type);
    for (size_t k = 0; k < outputs; k++) {
        double sum = 0;
        for (size_t i = 0; i < rows; i++)
            sum += scalar_get(step->type, work->scores, i * outputs + k);
        scalar_set(step->type, sums, k, sum);
    }
    update_range(step, weights, outputs, sums, false);
}

/* Plain SGD moves the weights row by row. Any other rule needs each weight's gradient over the whole batch.
 */
static void apply_gradient(model *base, update *step)
{
    sparse_model *self = (sparse_model *)base;
    sparse_work *work = &self->work;
    const batch *rows = &self->last_batch;
    bool direct = update_is_additive(step);
    gradient_place place = {direct ? step->x : work->sums, step->x, direct ? -step->learning_rate : 1,
                            1 / (double)rows->count};
    step->wrote_bad |= !self->kernels->add_gradient(work, rows, place);
    hand_over_sums(work, step);
    hand_over_biases(work, rows->count, step);
    if (self->charged)
        return;
    for (size_t i = 0; direct && i < rows->count; i++) {
        size_t row = batch_row(rows, i);
        step->lazy.updated +=
            (row_block_start(rows->block, row + 1) - row_block_start(rows->block, row)) * work->outputs;
    }
    update_penalise_later(step, 0, base->spec.inputs * base->spec.loss.outputs);
}

static void score(model *base, const batch *rows, const void *x, model_score *sums, double *outputs)
{
    int64_t numbers[SCORED_TOGETHER];
    sparse_model *self = (sparse_model *)base;
    self->work.upcoming.count = 0;
    for (size_t first = 0; first < rows->count; first += SCORED_TOGETHER) {
        batch part = {rows->block, numbers, MIN(rows->count - first, SCORED_TOGETHER)};
        for (size_t i = 0; i < part.count; i++)
            numbers[i] = (int64_t)batch_row(rows, first + i);
        fetch_starts_and_labels(&part);
        self->kernels->score(&self->work, &part, self->folded ? self->folded : x, false);
        model_score found = model_apply_loss(&base->spec, &part, self->work.scores,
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
    const sparse_work *work = &((sparse_model *)base)->work;
    const entry_stage *stage = &work->stage;
    void *owned[] = {
        work->factors,        work->charges, work->rounded,  work->scores,   work->sums,     work->met,
        work->touched,        stage->runs,   stage->changes, stage->weights, stage->factors, stage->charges,
        stage->scaled_values, base};
    for (size_t k = 0; k < COUNT_OF(owned); k++)
        free(owned[k]);
}

static const model_operations operations = {initialise, forward_backward, apply_gradient, score,
                                            to_stored,  from_stored,      release,        NULL};

void sparse_fold(model *base, const void *x, double entries)
{
    sparse_model *self = (sparse_model *)base;
    element_type type = base->spec.type;
    size_t width = base->spec.inputs;
    if (base->operations != &operations || !self->work.factors || self->work.outputs > 1 ||
        width <= WIDEST_UNROUNDED || entries < FOLDING_ENTRIES * (double)width ||
        !(self->folded = allocate_unzeroed(base->size, element_size(type), &(error){0})))
        return;
    for (size_t j = 0; j <= width; j++)
        scalar_set(type, self->folded, j,
                   scalar_get(type, x, j) * (j < width ? scalar_get(type, self->work.factors, j) : 1));
    self->folded_factors = self->work.factors;
    self->work.factors = NULL;
}

void sparse_unfold(model *base)
{
    sparse_model *self = (sparse_model *)base;
    if (base->operations != &operations || !self->folded)
        return;
    free(self->folded);
    self->folded = NULL;
    self->work.factors = self->folded_factors;
}

static void *convert_table(const model_spec *spec, const double *values, error *err)
{
    void *table = values ? allocate_unzeroed(spec->inputs, element_size(spec->type), err) : NULL;
    if (table)
        elements_convert(spec->inputs, ELEMENT_F64, values, spec->type, table);
    return table;
}

/* To within 0.2%. */
static uint32_t rounded_bits(double positive)
{
    union {
        float value;
        uint32_t bits;
    } number = {(float)positive};
    return (number.bits + (1U << (ROUNDED_BITS - 1))) >> ROUNDED_BITS;
}

/* That is far below the noise of a classifier's steps; a regression may have none. Scores are never rounded.
 */
static uint32_t *round_tables(const model_spec *spec, const double *charges, error *err)
{
    if (!charges || !spec->scale.factor || spec->type != ELEMENT_F32 || spec->loss.kind != LOSS_LOGISTIC ||
        spec->inputs <= WIDEST_UNROUNDED)
        return NULL;
    uint32_t *table = allocate_unzeroed(spec->inputs, sizeof *table, err);
    for (size_t j = 0; table && j < spec->inputs; j++)
        table[j] = rounded_bits(charges[j]) << 16 | rounded_bits(spec->scale.factor[j]);
    return table;
}

static entry_stage allocate_stage(size_t size, error *err)
{
    return (entry_stage){.runs = allocate_unzeroed(STAGED_ENTRIES, sizeof(staged_run), err),
                         .changes = allocate(STAGE_ROOM, size, err),
                         .weights = allocate(STAGE_ROOM, size, err),
                         .factors = allocate(STAGE_ROOM, size, err),
                         .charges = allocate(STAGE_ROOM, size, err),
                         .scaled_values = allocate(STAGE_ROOM, size, err)};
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
    bool single = spec->loss.outputs == 1;
    self->kernels =
        single ? CHOOSE_VARIANT(sparse_single, spec->type) : CHOOSE_VARIANT(sparse_loops, spec->type);
    self->charged = charges != NULL;
    uint32_t *rounded = round_tables(spec, charges, err);
    self->work = (sparse_work){.width = spec->inputs,
                               .outputs = spec->loss.outputs,
                               .factors = convert_table(spec, spec->scale.factor, err),
                               .charges = rounded ? NULL : convert_table(spec, charges, err),
                               .rounded = rounded,
                               .scores = allocate(rows, spec->loss.outputs * size, err),
                               .stage = single ? allocate_stage(size, err) : (entry_stage){0}};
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
