/* The trials of a search so far, and their ranking. */
#pragma once

#include "runfile/archive.h"
#include "search/trial.h"

typedef struct trial_log {
    series trials, curves; /* trials by number; curves by trial */

    double seconds; /* spent on trials, by earlier invocations too */
} trial_log;

trial_log trial_log_start(void);
void trial_log_free(trial_log *log);

/* Fills an empty log from a search file. */
easgd_status trial_log_read(trial_log *log, archive *file, error *err);
void trial_log_put(const trial_log *log, archive *file, error *err);

easgd_status trial_log_add(trial_log *log, size_t number, const trial_result *result, error *err);

/* Whether the trial with this number has a result. */
bool trial_log_has(const trial_log *log, size_t number);

/* NaN until a full trial has ended without diverging. */
double trial_log_best_lr(trial_log *log);

/* Ranks the trials, and returns their summary as a new object. */
json_t *trial_log_summary(trial_log *log, const char *status);
