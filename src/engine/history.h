/* The traces of a run, as rank 0 gathers them. */
#pragma once

#include "engine/progress.h"

typedef struct history {
    series center, workers;
    series parameters; /* with trace-parameters: a row beside each of the center's */
    int64_t rows;      /* in an epoch */
    int worker_count;
    struct recent_loss {
        double mean, count;
    } * recent; /* of each worker's latest report */
} history;

/* Free it after a failure too. */
easgd_status history_create(int workers, int64_t rows, size_t parameters, history *out, error *err);
void history_free(history *traces);

/* For a report with a loss. */
void history_add_report(history *traces, const worker_report *report, error *err);

/* A row about a worker that is not its report. Figures that are NaN become those of its last row, or else
 * zero. */
void history_add_notice(history *traces, double *row, error *err);

/* The mean loss of the workers' latest reports, or NaN. */
double history_recent_loss(const history *traces);

/* Adds a row, or replaces the last if that is of the same step. `parameters` may be NULL. */
void history_add_center(history *traces, const progress *at, scores found, const double *parameters,
                        error *err);

/* The scores in a row of the center's trace; NaN if there is no such row. */
scores history_scores(const history *traces, size_t row);

/* Forgets all that came after this place. */
void history_rewind(history *traces, const progress *at);

double history_mean_tau(const history *traces);
