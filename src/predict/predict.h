/* Applies the model of a run to data files. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "options/settings.h"
#include <stdio.h>

typedef struct prediction_job {
    const char *run_path;
    const text_list *paths;
    /* On rank 0, where the table goes without the option `out`: if the data has labels, and if it has none.
     * NULL for nowhere. */
    FILE *labelled_table, *unlabelled_table;
    const logger *logs;
} prediction_job;

/* Collective, and agrees on err. The ranks share the rows, and rank 0 writes them in order. Its summary has
 * `rows`, the `classes` if there are any, and the metrics of the rows that have a label. */
easgd_status predict_run(const comm *world, const settings *s, const prediction_job *job, json_t **summary,
                         error *err);
