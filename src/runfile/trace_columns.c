/* Names and units of the traces' columns. */
#include "runfile/trace_columns.h"

static const series_column center_columns[CENTER_WIDTH] = {
    [CENTER_SECONDS] = {"seconds", "s", false},
    [CENTER_STEPS] = {"steps", "steps of all workers", true},
    [CENTER_SAMPLES] = {"samples", "rows", true},
    [CENTER_EPOCH] = {"epoch", "passes over the data", false},
    [CENTER_TRAIN_LOSS] = {"train_loss", "mean loss per row", false},
    [CENTER_VALIDATION_LOSS] = {"validation_loss", "mean loss per row", false},
    [CENTER_VALIDATION_ACCURACY] = {"validation_accuracy", "share of rows", false},
    [CENTER_RESIDUAL_NORM] = {"residual_norm", "units of b", false},
};

static const series_column worker_columns[WORKER_WIDTH] = {
    [WORKER_NUMBER] = {"worker", "number, from 0", true},
    [WORKER_SECONDS] = {"seconds", "s", false},
    [WORKER_STEPS] = {"steps", "steps of this worker", true},
    [WORKER_LOSS] = {"loss", "mean loss per row", false},
    [WORKER_LR] = {"lr", "learning rate", false},
    [WORKER_DISTANCE] = {"distance", "Euclidean distance from the center", false},
    [WORKER_STALENESS] = {"staleness", "exchanges of other workers", false},
    [WORKER_TAU] = {"tau", "steps between exchanges", true},
    [WORKER_COMPUTE_SECONDS] = {"compute_seconds", "s", false},
    [WORKER_EXCHANGE_SECONDS] = {"exchange_seconds", "s", false},
    [WORKER_READ_SECONDS] = {"read_seconds", "s", false},
    [WORKER_REJOINS] = {"rejoins", "restarts from the center after a stall", true},
    [WORKER_DISCARDED_SAMPLES] = {"discarded_samples", "rows whose steps a rejoin discarded", true},
    [WORKER_HOST] = {"host", "number, from 0", true},
    [WORKER_LOST] = {"lost", "times that the run went on without this worker", true},
    [WORKER_SENT_BYTES] = {"sent_bytes", "bytes from its host to rank 0", false},
    [WORKER_RECEIVED_BYTES] = {"received_bytes", "bytes from rank 0 to its host", false},
    [WORKER_LINK_EXCHANGES] = {"link_exchanges", "exchanges of its host with rank 0", false},
    [WORKER_BITS] = {"bits", "bits a value", false},
    [WORKER_ROUND_TRIP] = {"round_trip", "s", false},
};

series center_series(void) { return (series){.columns = center_columns, .width = CENTER_WIDTH}; }

series worker_series(void) { return (series){.columns = worker_columns, .width = WORKER_WIDTH}; }
