/* Moving the workers' state between their ranks and rank 0's checkpoint: for each its counts, its unfinished
 * spans and its vectors. `own` is this rank's worker, or NULL, and the archive is rank 0's. Both are
 * collective. */
#pragma once

#include "engine/worker.h"

void workers_save(const comm *world, const objective *problem, worker *own, archive *out, error *err);

/* The archive holds so many `saved` workers. Unless they are the `same` line-up as now, a worker keeps its
 * parameters, and takes the optimizer state of one of them. Agrees on err. */
void workers_restore(const comm *world, const objective *problem, worker *own, archive *from, int saved,
                     bool same, error *err);
