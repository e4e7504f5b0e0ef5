/* The losses of the built-in models, from a row's scores to its loss, derivative and prediction. */
#pragma once

#include "data/rows.h"
#include "kernel/variant.h"
#include <math.h>

/* Those of targets are summed over the outputs. */
typedef enum loss_kind {
    LOSS_SQUARED,  /* gap^2 / 2, where gap = score - the scaled target */
    LOSS_HUBER,    /* the same up to a gap of delta, and a straight line from there */
    LOSS_POISSON,  /* half the deviance of a count whose mean is e^score, both in units of e^shift */
    LOSS_LOGISTIC, /* log-loss of two classes; the one score is the log-odds of the second */
    LOSS_SOFTMAX,  /* log-loss with a score for each class */
    LOSS_COUNT
} loss_kind;

static inline bool loss_has_targets(loss_kind kind) { return kind < LOSS_LOGISTIC; }

/* A score stands for (target - shift) x factor, or the same of the target's logarithm. */
typedef struct target_scaling {
    double shift, factor;
    bool logarithmic;
    double floor;       /* if above zero, no prediction is lower */
    double huber_delta; /* as a gap between scores */
} target_scaling;

/* A target that has no logarithm counts as the floor. */
static inline double target_scaled(const target_scaling *scale, double target)
{
    return ((scale->logarithmic ? log(target > 0 ? target : scale->floor) : target) - scale->shift) *
           scale->factor;
}

static inline double target_predicted(const target_scaling *scale, double score)
{
    double value = score / scale->factor + scale->shift;
    if (scale->logarithmic)
        return exp(value);
    return scale->floor > 0 && value < scale->floor ? scale->floor : value;
}

/* The arrays are borrowed. */
typedef struct loss_config {
    loss_kind kind;
    size_t outputs;                /* scores in a row */
    const target_scaling *targets; /* one for each output */
    const double *class_weights;   /* multiplies the loss of each class's rows; or NULL */
    double weight_factor;          /* multiplies the weights of rows that have them */
    double smoothing;              /* of labels: the share that a step gives to all classes alike */
} loss_config;

/* Sums over rows, each by its weight. */
typedef struct model_score {
    double loss;    /* of scores; without the L2 term, and without smoothing */
    double correct; /* rows whose most probable class is their label */
    double weight;
} model_score;

static inline void model_score_add(model_score *sums, model_score more)
{
    *sums = (model_score){sums->loss + more.loss, sums->correct + more.correct, sums->weight + more.weight};
}

typedef struct loss_job {
    const loss_config *config;
    batch rows;   /* a block without labels is only predicted */
    void *scores; /* count x stride, overwritten by the derivative of the loss times `multiplier` */
    size_t stride;
    double multiplier, smoothing;
    double *predictions; /* count x outputs, as model_evaluate describes them; may be NULL */
    model_score sums;    /* added to */
} loss_job;

typedef struct loss_table {
    void (*of[LOSS_COUNT])(loss_job *job);
} loss_table;

DECLARE_VARIANTS(loss_table, losses);

/* A label outside the classes counts as wrong, with no loss and no derivative. */
static inline void loss_apply(element_type type, loss_job *job)
{
    CHOOSE_VARIANT(losses, type)->of[job->config->kind](job);
}

/* Shuffled rows have their labels all over memory. */
static inline void loss_fetch_labels(const batch *rows)
{
    for (size_t i = 0; rows->block->labels && i < rows->count; i++)
        __builtin_prefetch(row_labels(rows->block, batch_row(rows, i)));
}
