/* Files that appear whole or not at all, and claims that keep two jobs from writing one path. */
#pragma once

#include "base/error.h"
#include <limits.h>
#include <stdio.h>

bool file_exists(const char *path);

/* Where a write to the path lands: at the end of its symbolic links, which need not exist. Returns out. */
const char *file_resolve(const char *path, char out[PATH_MAX]);

/* Lets the file, which is about to be replaced, live on under another name. */
void file_keep_as(const char *path, const char *other);

/* Refuses a path that exists (unless `force`), a folder, and a path whose folder cannot be written. */
easgd_status file_check_output(const char *path, bool force, error *err);

/* A file being written beside its final path. */
typedef struct draft {
    char *path, *draft_path;
    FILE *stream;
} draft;

easgd_status draft_open(draft *out, const char *path, error *err);

/* Syncs the draft and renames it over its path; or, if err holds a failure or a write failed, removes it
 * and leaves the path as it was. Releases the draft either way. A zeroed draft is allowed. */
easgd_status draft_close(draft *file, error *err);

/* draft_open, one write, draft_close. */
easgd_status file_replace_once(const char *path, const void *bytes, size_t size, error *err);

/* The same, tried again for some seconds: a folder can be away, or a disk full, for a moment. */
easgd_status file_replace(const char *path, const void *bytes, size_t size, error *err);

/* Removes the file, and any draft of it that a killed process left. */
void file_remove(const char *path);

/* A lock on PATH.lock, which the system drops when its process dies. */
typedef struct claim {
    char *lock_path;
    int descriptor;
} claim;

/* Fails, naming the holder, if a live process has claimed the path. */
easgd_status claim_take(claim *out, const char *path, error *err);

/* Whether a live process has claimed the path. */
bool claim_is_held(const char *path);

/* A zeroed claim is allowed. */
void claim_release(claim *held);
