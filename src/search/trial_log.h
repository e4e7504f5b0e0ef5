/* The trials of a search so far, their ranking, and the file that keeps them. */
#pragma once

#include "search/trial.h"

typedef struct logbook {
    series trials, curves; /* trials by number; curves by trial */
    json_t *settings, *identity;
    double seconds; /* spent on trials, by earlier invocations too */
} logbook;

logbook logbook_start(void);
void logbook_free(logbook *book);

/* Fills an empty logbook from a search file. */
easgd_status logbook_read(logbook *book, const char *path, error *err);

easgd_status logbook_add(logbook *book, size_t number, const trial_result *result, error *err);

/* Whether the trial with this number has a result. */
bool logbook_has(const logbook *book, size_t number);

/* Ranks the trials, and returns their summary as a new object. best_lr is null until a full trial has ended
 * without diverging. */
json_t *logbook_summary(logbook *book, const char *status);

easgd_status logbook_publish(const logbook *book, json_t *summary, const char *path, error *err);
