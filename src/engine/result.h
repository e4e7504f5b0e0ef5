/* What a run came to. */
#pragma once

#include "engine/progress.h"
#include "runfile/stop_reason.h"
#include <jansson.h>

/* Starts zeroed. The same on every rank, but for the traces. A figure that does not apply is NaN. */
typedef struct session_result {
    const stop_reason *reason; /* NULL if the run never started, or was finished already */
    const char *transport;
    struct run_figures {
        progress at;
        double epochs;
        scores scores;    /* of the model */
        double objective; /* its training loss with the L2 term; of a finished run */
        double learning_rate, alpha, tau;
        int workers, hosts, lost_workers, rollbacks; /* those lost were absent at the end */
        int64_t full_passes;                         /* of refinement */
        double optimality_gap;
    } figures;
    series center, workers, parameters; /* on rank 0; see engine/history.h */

    /* For the program's output: the attributes of the run file's /summary, with null for NaN. NULL if the run
     * never started. */
    json_t *summary;
} session_result;

/* A new object. `center` may be NULL. */
json_t *session_result_to_json(const session_result *result, const char *method, const char *center);

void session_result_free(session_result *result);
