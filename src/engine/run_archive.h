/* A run as a run file, and back. A checkpoint is a run file with /state added. All of it is for rank 0. */
#pragma once

#include "engine/run_record.h"
#include "runfile/runfile.h"

/* What a run file is made from. */
typedef struct run_source {
    runfile *file; /* NULL if the run has none */
    const settings *options;
    const run_record *record;
} run_source;

/* The run as it stands. `summary` may be NULL. */
archive *run_archive_compose(const run_source *source, const progress *at, const char *status,
                             json_t *summary, error *err);

/* Adds the part of /state that is rank 0's own. */
void run_archive_put_state(const run_source *source, const progress *at, const void *center, archive *out,
                           error *err);

/* Checks that the saved run is this one, and restores the record, the place and the center. */
void run_restore(const runfile *file, run_record *record, progress *at, void *center, error *err);

/* How many workers a checkpoint holds, and whether this run's can carry on exactly where they were. */
int saved_workers(archive *saved, const session_config *config, bool *same_line_up, error *err);
