/* Files that appear whole or not at all. */
#pragma once

#include "base/error.h"
#include <limits.h>
#include <stdio.h>

bool file_exists(const char *path);

/* The part after the last slash. */
const char *file_name(const char *path);

/* Where a write to the path lands: at the end of its symbolic links, which need not exist. Returns out. */
const char *file_resolve(const char *path, char out[PATH_MAX]);

/* Whether the paths name one file, or will once it is made. */
bool file_same(const char *path, const char *other);

/* Waits some seconds if the path's folder is away. Whether it can be written. */
bool file_wait_for_folder(const char *path);

/* Lets the file, which is about to be replaced, live on under another name. */
void file_keep_as(const char *path, const char *other);

/* Refuses a path that exists (unless `force`), a folder, and a path whose folder cannot be written. */
easgd_status file_check_output(const char *path, bool force, error *err);

/* A file being written beside its final path. */
typedef struct temporary_file {
    char *path, *temporary_path;
    FILE *stream;
} temporary_file;

/* This and temporary_file_close wait some seconds for a folder that is away. */
easgd_status temporary_file_open(temporary_file *out, const char *path, error *err);

/* Syncs the temporary file and renames it over its path; or, if err holds a failure or a write failed,
 * removes it and leaves the path as it was. Releases the temporary file either way. A zeroed temporary file
 * is allowed. */
easgd_status temporary_file_close(temporary_file *file, error *err);

/* A temporary file of these bytes, with one try at opening and writing it. */
easgd_status file_replace_once(const char *path, const void *bytes, size_t size, error *err);

/* The same, tried again for some seconds: a folder can be away, or a disk full, for a moment. */
easgd_status file_replace(const char *path, const void *bytes, size_t size, error *err);

/* Removes the file, and any temporary file of it that a killed process left. */
void file_remove(const char *path);

/* Opens and locks a file, or returns -1; errno is then EWOULDBLOCK if another process holds it. Where the
 * file system has no locks, the file is returned and `locked` is false. */
int file_open_locked(const char *path, bool *locked);
