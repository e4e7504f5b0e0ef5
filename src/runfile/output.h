/* A file that a job writes in the place of an earlier one, which stays until the new one is worth more. */
#pragma once

#include "base/replacement.h"

/* Starts zeroed. */
typedef struct output_file {
    replacement swap;
    job_result result; /* what the job has left there */
} output_file;

static inline bool output_replaces_old(const output_file *file) { return file->swap.old != OLD_NONE; }

/* Whether a result of this worth is to be written. */
static inline bool output_accepts(const output_file *file, job_result worth)
{
    return worth != RESULT_WORTHLESS || !output_replaces_old(file);
}

static inline void output_close(output_file *file, const logger *logs)
{
    replacement_finish(&file->swap, file->result, logs);
}
