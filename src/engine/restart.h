/* Starting the workers, and starting them again from the center in mid-run. */
#pragma once

#include "engine/run.h"

/* Collective, and agrees on err. Makes the window, the counters and this rank's worker, all at r->center. */
easgd_status workers_start(run *r, error *err);

/* Collective. */
void workers_stop(run *r);

/* Collective, and agrees on err. The run goes on from rank 0's r->center and r->at, under r->s as it is now.
 * The workers keep their step counts and times, and lose their optimizer state and their unfinished rows. */
easgd_status workers_restart(run *r, error *err);

/* Collective, after a divergence at a learning rate that the user did not give. Clears err, and restarts from
 * the last good center at a lower rate. False, with nothing changed, if the run may not. */
bool roll_back(run *r, error *err);
