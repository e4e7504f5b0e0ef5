/* The losses of the built-in models, from a row's scores to its loss, derivative and prediction. */
#pragma once

#include "kernel/variant.h"

typedef enum loss_kind {
    LOSS_SQUARED,  /* (score - target)^2 / 2 */
    LOSS_LOGISTIC, /* log-loss of two classes; the one score is the log-odds of the second */
    LOSS_SOFTMAX,  /* log-loss with a score for each class */
    LOSS_COUNT
} loss_kind;

typedef struct loss_job {
    loss_kind kind;
    size_t count, outputs;
    void *scores; /* count x stride, overwritten by the derivative of the loss times `multiplier` */
    size_t stride;
    double multiplier;
    const double *labels;             /* count class numbers or unscaled targets; NULL to predict only */
    double label_shift, label_factor; /* a target enters as (label - label_shift) * label_factor */
    const double *class_weights;      /* may be NULL */
    double *predictions;              /* count x outputs, as model_evaluate describes them; may be NULL */
    double loss, correct;             /* sums over the rows, added to */
} loss_job;

typedef struct loss_table {
    void (*of[LOSS_COUNT])(loss_job *job);
} loss_table;

DECLARE_VARIANTS(loss_table, losses);

/* A label outside the classes counts as wrong, with no loss and no derivative. */
static inline void loss_apply(element_type type, loss_job *job)
{
    CHOOSE_VARIANT(losses, type)->of[job->kind](job);
}
