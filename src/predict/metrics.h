/* How well predictions match labels, beside the best constant prediction. */
#pragma once

#include "predict/ranking.h"

typedef struct metrics {
    size_t classes; /* zero for targets */
    double rows;
    double unseen; /* further rows, of classes that the model lacks: they are wrong, and have no loss */
    double loss;   /* a sum, in the user's units; of classes, the caller adds to it */
    double correct;
    double mean, spread;   /* of targets; the spread is the sum of squared deviations */
    double absolute_error; /* a sum */
    double *class_rows;    /* classes */
    double *confusion;     /* label x prediction; NULL if there are too many classes */
    ranking order;         /* with two classes */
} metrics;

easgd_status metrics_start(metrics *out, size_t classes, error *err);

void metrics_add_target(metrics *sums, double label, double prediction);

/* `score` ranks the rows for the AUC: with two classes, the probability of the second. */
void metrics_add_class(metrics *sums, size_t label, size_t prediction, double score, error *err);

/* Collective, and agrees on err. Adds to rank 0's summary the figures of all ranks' rows, if there are any.
 */
easgd_status metrics_summarise(const comm *world, metrics *sums, json_t *summary, error *err);

/* A zeroed one is allowed. */
void metrics_free(metrics *sums);
