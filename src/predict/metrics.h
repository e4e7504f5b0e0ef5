/* How well predictions match classes, beside the best constant prediction. */
#pragma once

#include "predict/ranking.h"

/* All but `labelled`, `unseen_rows`, the confusion and the order count each row by its weight. */
typedef struct metrics {
    size_t classes;
    double labelled, rows;
    double unseen, unseen_rows; /* of classes that the model lacks: they are wrong, and have no loss */
    double loss;                /* a sum, which the caller adds to */
    double correct;
    double *class_rows; /* classes */
    double *confusion;  /* label x prediction; NULL if there are too many classes */
    ranking order;      /* with two classes */
} metrics;

easgd_status metrics_start(metrics *out, size_t classes, error *err);

/* `score` ranks the rows for the AUC: with two classes, the probability of the second. */
void metrics_add_class(metrics *sums, size_t label, size_t prediction, double score, double weight,
                       error *err);

/* Collective, and agrees on err. Adds to rank 0's summary the figures of all ranks' rows, if there are any.
 */
easgd_status metrics_summarise(const comm *world, metrics *sums, json_t *summary, error *err);

/* A zeroed one is allowed. */
void metrics_free(metrics *sums);

/* As null if it is not finite. */
void put_figure(json_t *summary, const char *key, double value);
