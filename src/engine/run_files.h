/* The inside of a run's files. Paths are set on every rank; the claim and the saved run are rank 0's. */
#pragma once

#include "base/file.h"
#include "base/lock.h"
#include "base/replacement.h"
#include "engine/engine.h"

/* What --resume found. */
typedef enum saved_kind {
    SAVED_NOTHING,
    SAVED_SETTINGS, /* a run that died before its first checkpoint: it starts over, as it was set up */
    SAVED_CENTER,   /* a run file: its model and trace, but no workers */
    SAVED_STATE,    /* a checkpoint */
} saved_kind;

struct run_files {
    char *path, *checkpoint_path, *previous_path; /* the last is the checkpoint before the latest */
    json_t *given; /* on every rank: the names of the options that the user gave, over all resumes */
    file_lock held;
    saved_kind kind;
    archive *saved;
    char *origin;             /* for a note: what the run goes on from, or why it starts over */
    bool finished;            /* on every rank: the saved run is a finished one */
    bool extended;            /* and is given a greater length now */
    error change;             /* the refusal of a given option that differs from the finished run's */
    bool checkpoint_is_sound; /* there is one of this run, fit to become the previous one */
    replacement swap;
    job_result result;
    const logger *logs; /* of the last engine_run */
};

/* Before a run's first step. Says where it starts, and clears what an earlier engine_run left. */
void run_files_take_over(run_files *files, const logger *logs, int64_t steps, double fraction);

/* Removes the run's checkpoints. */
void run_files_remove_checkpoints(run_files *files);

/* Makes the next engine_run start from the beginning. */
void run_files_forget(run_files *files);
