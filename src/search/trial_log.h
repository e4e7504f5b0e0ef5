/* The trials of a search so far, their ranking, and the file that keeps them. */
#pragma once

#include "search/trial.h"

typedef struct trial_log {
    series trials, curves; /* trials by number; curves by trial */
    json_t *settings, *identity;
    double seconds; /* spent on trials, by earlier invocations too */
} trial_log;

trial_log trial_log_start(void);
void trial_log_free(trial_log *log);

/* Fills an empty logbook from a search file. */
easgd_status trial_log_read(trial_log *log, const char *path, error *err);

easgd_status trial_log_add(trial_log *log, size_t number, const trial_result *result, error *err);

/* Whether the trial with this number has a result. */
bool trial_log_has(const trial_log *log, size_t number);

/* Ranks the trials, and returns their summary as a new object. best_lr is null until a full trial has ended
 * without diverging. */
json_t *trial_log_summary(trial_log *log, const char *status);

easgd_status trial_log_publish(const trial_log *log, json_t *summary, const char *path, error *err);
