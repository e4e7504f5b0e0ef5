/* A built-in model: layers and a loss. Without hidden layers it is linear, logistic or softmax regression. */
#pragma once

#include "kernel/panels.h"
#include "kernel/scalar.h"
#include "kernel/update.h"
#include "model/loss.h"
#include "model/plan.h"

/* Random changes to the images of a step. */
typedef struct augmentation {
    bool flips, shifts;
    int64_t epoch_rows; /* a row that is flipped in one epoch is not in the next */
} augmentation;

typedef struct factor_shape factor_shape;

/* How the members of an ensemble share out the rows that they leave out. */
typedef enum fold_rule {
    FOLDS_NONE,      /* each trains on all rows */
    FOLDS_BY_NUMBER, /* for rows that are always in the same place of one block */
    FOLDS_BY_CONTENT,
} fold_rule;

/* What it points to is borrowed, and must outlive the model. */
typedef struct model_spec {
    element_type type; /* of the parameters and the arithmetic */
    bool rounds;       /* a step may take its products in bfloat16, where the processor has that */
    const network_plan *plan;
    const factor_shape *factors; /* of a factorisation machine, which has no layers; otherwise NULL */
    size_t inputs;
    loss_config loss;
    bool sparse; /* whether rows will be CSR; it may change the layout in memory, never the stored one */
    scaling scale;
    augmentation augment;
    fold_rule folds;
    double gate_l1;       /* the penalty on an embedding's gates, for each unit of a step's error */
    uint64_t seed;        /* of dropout, augmentation and folds */
    size_t largest_batch; /* the most rows that model_forward_backward will get; 0 if it is never called */
} model_spec;

typedef struct model model;

/* What each kind of model supplies; the functions below describe them. */
typedef struct model_operations {
    void (*initialise)(const model *self, uint64_t seed, void *x);
    double (*forward_backward)(model *self, const batch *rows, const void *x);
    void (*apply_gradient)(model *self, update *step);
    void (*score)(model *self, const batch *rows, const void *x, model_score *sums, double *outputs);
    void (*to_stored)(const model *self, const void *x, void *stored);
    void (*from_stored)(const model *self, const void *stored, void *x);
    void (*free)(model *self);
    void (*measure)(model *self, const batch *rows,
                    void *x); /* NULL for a model that has nothing to measure */
} model_operations;

/* The first member of each kind's own struct. A model has scratch space, so it serves one thread at a time.
 */
struct model {
    const model_operations *operations;
    model_spec spec;
    size_t size;        /* parameters in memory, in a layout that is the same on every CPU */
    size_t stored_size; /* in files: as in model/parameters.h */
    batch upcoming; /* the caller may put the next step's rows here, for this step to fetch into the cache */
    int64_t position; /* and the run's position of this step's first row, which random draws go by */

    /* The weights that an optimizer may treat as whole matrices. Each has panels. */
    const panel_matrix *matrices;
    size_t matrix_count;
};

/* For a model whose scores are rows x outputs. Leaves the derivatives of the rows' mean loss in them. */
static inline model_score model_apply_loss(const model_spec *spec, const batch *rows, void *row_scores,
                                           double *predictions)
{
    loss_job job = {.config = &spec->loss,
                    .rows = *rows,
                    .scores = row_scores,
                    .stride = spec->loss.outputs,
                    .multiplier = 1 / (double)rows->count,
                    .smoothing = spec->loss.smoothing,
                    .predictions = predictions};
    loss_apply(spec->type, &job);
    return job.sums;
}

/* Any model on dense rows, and a model with hidden layers on CSR rows. */
easgd_status network_create(const model_spec *spec, model **out, error *err);

/* Writes all `size` starting parameters: zeros without hidden layers. */
static inline void model_initialise(const model *self, uint64_t seed, void *x)
{
    self->operations->initialise(self, seed, x);
}

/* The first half of a step: all that reads x. Returns the mean weighted loss of the rows, of which there is
 * at least one. A batch whose `rows` is NULL means the first `count` rows of its block, here and in
 * model_evaluate. */
static inline double model_forward_backward(model *self, const batch *rows, const void *x)
{
    return self->operations->forward_backward(self, rows, x);
}

/* The second half: gives the mean gradient to the update. x may have changed since model_forward_backward;
 * the rows must still be there, and model_evaluate must not have run in between. */
static inline void model_apply_gradient(model *self, update *step)
{
    self->operations->apply_gradient(self, step);
}

/* Scores any number of rows. Adds to `sums` if the block has labels. `outputs` may be NULL; it gets count x
 * loss.outputs numbers: the predictions in the targets' own units, the probability of the second class, or
 * the probability of each class. A label outside the classes counts as wrong and adds no loss. */
static inline void model_evaluate(model *self, const batch *rows, const void *x, model_score *sums,
                                  double *outputs)
{
    self->operations->score(self, rows, x, sums, outputs);
}

/* Sets the means and variances of batch normalisation in x to what the rest of x gives on these rows. A step
 * neither reads nor changes them, so they suit a center that no worker has been at. */
static inline void model_measure(model *self, const batch *rows, void *x)
{
    self->operations->measure(self, rows, x);
}

/* These only reorder (padding becomes zero), so they serve optimizer state too. Both sides are of spec.type.
 */
static inline void model_to_stored(const model *self, const void *x, void *stored)
{
    self->operations->to_stored(self, x, stored);
}

static inline void model_from_stored(const model *self, const void *stored, void *x)
{
    self->operations->from_stored(self, stored, x);
}

/* NULL is allowed. */
static inline void model_free(model *self)
{
    if (self)
        self->operations->free(self);
}
