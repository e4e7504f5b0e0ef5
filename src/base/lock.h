/* Locks, which keep two jobs from writing one path. */
#pragma once

#include "base/error.h"

/* A lock on PATH.lock, which the system drops when its process dies. The file names that process, and a
 * thread keeps touching it, so it serves as a lock itself where the system's are missing or stay on one host.
 */
typedef struct file_lock {
    char *lock_path;
    int descriptor;
    struct heartbeat *beat; /* that thread */
} file_lock;

/* Fails, naming the holder, if a live process has locked the path. May watch one on another host for a
 * while to learn that. */
easgd_status lock_take(file_lock *out, const char *path, error *err);

/* Whether a live process has locked the path. */
bool lock_is_held(const char *path);

/* A zeroed lock is allowed. */
void lock_release(file_lock *held);

/* For a signal handler that is about to end the process: removes the file of the latest lock. */
void lock_abandon(void);
