/* Choosing what --resume goes on from. On rank 0. */
#pragma once

#include "runfile/archive.h"
#include "runfile/paths.h"

/* What --resume found. */
typedef enum saved_kind {
    SAVED_NOTHING,
    SAVED_SETTINGS, /* a run that died before its first checkpoint: it starts over, as it was set up */
    SAVED_CENTER,   /* a run file: its model and trace but no workers, or a search's trials */
    SAVED_STATE,    /* a checkpoint */
} saved_kind;

/* Starts zeroed. */
typedef struct saved_run {
    saved_kind kind;
    archive *content;
    char *origin; /* for a note: what the run goes on from, or why it starts over */
    bool finished;
    bool checkpoint_is_sound; /* the latest checkpoint passed its checksum */
} saved_run;

/* Opens the best of the checkpoint, the one before it and the run file, and refuses one of another command.
 * With `force`, a file that is not ours counts as nothing. */
easgd_status saved_run_open(const run_paths *paths, const char *command, bool force, saved_run *out,
                            error *err);

/* A search goes on from its own file, if there is one. */
easgd_status saved_search_open(const char *path, saved_run *out, error *err);

/* Leaves it zeroed. */
void saved_run_close(saved_run *saved);
