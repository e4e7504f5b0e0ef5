/* The run file and checkpoints of a long trial, which lie beside the search file until the trial has ended.
 * With them, a trial may outlast any number of time limits. */
#pragma once

#include "runfile/runfile.h"

typedef struct trial_file {
    runfile *file; /* NULL if there is none */
    char path[OPTION_TEXT_SIZE];
    double lr; /* that the saved trial had come to, or 0 */
} trial_file;

/* Which trial of which search. */
typedef struct trial_name {
    const char *out;
    uint32_t checksum; /* of all that decides the search's trials */
    size_t number;
} trial_name;

/* Collective. With `resume`, takes up a checkpoint; whatever else was left there is removed. A trial whose
 * first rank cannot write there does without. */
void trial_file_open(const comm *group, trial_name name, bool resume, trial_file *out);

/* Collective. */
void trial_file_close(const comm *group, trial_file *own, bool keep);

/* Removes the files of all trials of any search at this path. */
void trial_files_remove(const char *out);
