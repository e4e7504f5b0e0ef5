/* The workers in a checkpoint. Each writes its vectors to a part of its own; its counts and its unfinished
 * spans go to rank 0's file. `own` is this rank's worker, or NULL. Both are collective. */
#pragma once

#include "engine/run_archive.h"
#include "engine/worker.h"

/* `present` is rank 0 and any of the workers. A worker returns while its part is still on its way to the
 * disk, and with NULL. Rank 0 gets the run as it stands, with those workers in /state. */
archive *workers_save(const comm *present, worker *own, const run_source *source, const progress *at,
                      error *err);

/* From the file's saved run, which was of so many `saved` workers; rank 0 says that and `same`. Unless they
 * are the `same` line-up as now, a worker keeps its parameters, and takes the optimizer state of one of them.
 * One whose part is missing or damaged keeps all its vectors, and a note says so. Agrees on err. */
void workers_restore(center *shared, const objective *problem, worker *own, const runfile *file, int saved,
                     bool same, const logger *logs, error *err);
