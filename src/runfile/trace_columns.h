/* The columns of a run file's traces, for those who write them and those who read them. */
#pragma once

#include "base/series.h"

/* /center: a row per evaluation. /center/parameters (rows x n) stands beside them with --trace-parameters. */
enum {
    CENTER_SECONDS,
    CENTER_STEPS,
    CENTER_SAMPLES,
    CENTER_EPOCH,
    CENTER_TRAIN_LOSS,
    CENTER_VALIDATION_LOSS,
    CENTER_VALIDATION_ACCURACY,
    CENTER_RESIDUAL_NORM, /* solve */
    CENTER_WIDTH
};

/* /workers: a row per report. Steps, the three times, rejoins and discarded samples are the worker's totals
 * so far; the loss and the staleness are means since its last report. */
enum {
    WORKER_NUMBER,
    WORKER_SECONDS,
    WORKER_STEPS,
    WORKER_LOSS,
    WORKER_LR,
    WORKER_DISTANCE,
    WORKER_STALENESS,
    WORKER_TAU,
    WORKER_COMPUTE_SECONDS,
    WORKER_EXCHANGE_SECONDS,
    WORKER_READ_SECONDS,
    WORKER_REJOINS, /* from here on: absent from older files */
    WORKER_DISCARDED_SAMPLES,
    WORKER_HOST,
    WORKER_LOST,       /* how often the run has gone on without it */
    WORKER_SENT_BYTES, /* the rest: of its host's link to rank 0, if it is the host's delegate */
    WORKER_RECEIVED_BYTES,
    WORKER_LINK_EXCHANGES,
    WORKER_BITS,
    WORKER_ROUND_TRIP,
    WORKER_WIDTH
};

/* Empty series with those columns. */
series center_series(void);
series worker_series(void);
