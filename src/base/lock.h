/* Claims, which keep two jobs from writing one path. */
#pragma once

#include "base/error.h"

/* A lock on PATH.lock, which the system drops when its process dies. The file names that process; where the
 * file system has no locks, that is the claim, and a thread keeps touching the file. */
typedef struct claim {
    char *lock_path;
    int descriptor;
    struct heartbeat *beat; /* that thread, or NULL */
} claim;

/* Fails, naming the holder, if a live process has claimed the path. */
easgd_status claim_take(claim *out, const char *path, error *err);

/* Whether a live process has claimed the path. */
bool claim_is_held(const char *path);

/* A zeroed claim is allowed. */
void claim_release(claim *held);

/* For a signal handler that is about to end the process: removes the file of the latest claim. */
void claim_abandon(void);
