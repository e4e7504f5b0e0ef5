/* The trials of a search so far, and their ranking. */
#pragma once

#include "runfile/archive.h"
#include "search/trial.h"

typedef struct trial_log {
    series trials, curves; /* trials by number; curves by trial */
    json_t *failures;      /* why each invalid trial is so, by its number */
    bool log_scale;        /* convergence is judged on one */
    double seconds;        /* spent on trials, by earlier invocations too */
} trial_log;

trial_log trial_log_start(void);
void trial_log_free(trial_log *log);

/* Fills an empty log from a search file. */
easgd_status trial_log_read(trial_log *log, archive *file, error *err);
void trial_log_put(const trial_log *log, archive *file, error *err);

easgd_status trial_log_add(trial_log *log, const trial_result *result, error *err);

/* Whether the trial with this number has a result. */
bool trial_log_has(const trial_log *log, size_t number);

/* The row of the winner; NULL until a full trial has ended well. */
const double *trial_log_best(trial_log *log);

/* Whether any trial has run, as opposed to being refused. */
bool trial_log_has_run(const trial_log *log);

/* What the trials have cost, in full ones. */
double trial_log_work(const trial_log *log);

/* Ranks the trials, and returns their summary as a new object. */
json_t *trial_log_summary(trial_log *log, const char *status);
