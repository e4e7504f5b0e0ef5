/* Where a run file and its checkpoints are. */
#pragma once

#include "base/error.h"

typedef struct run_paths {
    char *out, *checkpoint;
    char *previous; /* the checkpoint before the latest */
} run_paths;

easgd_status run_paths_create(const char *out, run_paths *paths, error *err);
void run_paths_free(run_paths *paths);
