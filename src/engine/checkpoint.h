/* Saving a run at a meeting, and taking it up again. A checkpoint is a run file with /state added. */
#pragma once

#include "engine/run.h"

/* Collective, with r->center gathered on rank 0. The workers wait only until rank 0 has their state. */
void checkpoint_save(run *r, error *err);

/* Collective. Checks that the saved run is this one, and restores r->at, r->center and the ledger. Returns
 * how the saved run ended if that still stands, else END_NONE. */
ending checkpoint_restore_run(run *r, error *err);

/* Collective. Gives the workers their saved state and the spans that were unfinished. */
void checkpoint_restore_workers(run *r, error *err);

/* Collective. The summary of the finished run that was restored; NULL, with err set, if the user now gives
 * other settings than it had. */
json_t *checkpoint_saved_summary(const run *r, error *err);
