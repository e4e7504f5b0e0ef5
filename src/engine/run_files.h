/* The inside of a run's files. Paths are set on every rank; the claim and the saved run are rank 0's. */
#pragma once

#include "base/file.h"
#include "engine/engine.h"

/* What --resume found. */
typedef enum saved_kind {
    SAVED_NOTHING,
    SAVED_SETTINGS, /* a run that died before its first checkpoint: it starts over, as it was set up */
    SAVED_CENTER,   /* a run file that ended in order: its model and trace, but no workers */
    SAVED_STATE,    /* a checkpoint */
} saved_kind;

struct run_files {
    char *path, *checkpoint_path;
    json_t *given; /* on every rank: the names of the options that the user gave, over all resumes */
    claim held;
    saved_kind kind;
    archive *saved;
};

/* Makes the next engine_run start from the beginning. */
void run_files_forget(run_files *files);
