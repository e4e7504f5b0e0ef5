/* A job of the program on several ranks of this host, for a caller that no launcher started. */
#pragma once

#include "base/logger.h"
#include "options/settings.h"

typedef struct local_job {
    const char *command; /* "train" or "solve" */
    int ranks;
    const settings *options; /* those that were given go to the program */
    const text_list *paths;
    const char *folder; /* for the launcher's own files */
    const logger *logs;
} local_job;

/* Waits for the job, and passes a request to stop on to it. It ends if this process does. Returns its
 * summary, or NULL if it has none. */
json_t *local_job_run(const local_job *job, error *err);
