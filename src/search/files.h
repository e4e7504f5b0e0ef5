/* A search's file and its winner's config, on rank 0. */
#pragma once

#include "base/lock.h"
#include "base/replacement.h"
#include "search/trial_log.h"

/* Starts zeroed. */
typedef struct search_files {
    const settings *options;
    file_lock held;
    replacement file, winner;
    job_result result;
    bool finished; /* a finished search is resumed, so its file stays as it is */
} search_files;

/* Claims the outputs, and refuses to overwrite them unasked. With `resume`, fills the logbook. */
easgd_status search_files_open(search_files *files, const settings *s, trial_log *log, error *err);

/* Publishes the logbook, unless the file that is there is worth more. */
easgd_status search_files_save(search_files *files, const trial_log *log, json_t *summary, error *err);

easgd_status search_files_save_winner(search_files *files, const text_list *data, double lr, error *err);

void search_files_close(search_files *files, const logger *logs);
