/* What follows the planned steps of a run that is to end at its optimum. */
#pragma once

#include "engine/chair.h"

/* Collective, with r->center gathered on rank 0. Refines the center, and lets the job review it. Returns
 * END_DONE if it has converged, and END_NONE if the workers have been restarted for a longer run. */
ending converge(run *r, const chair *c, error *err);
