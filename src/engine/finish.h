/* Looking at the center in a meeting, and ending a run. All of it is collective. */
#pragma once

#include "engine/run.h"

/* Brings the center to r->center on rank 0. */
void gather_center(run *r);

/* Evaluates r->center on all ranks and records it. Says whether that ends the run. */
ending look_together(run *r, bool whole, bool final, error *err);

/* Saves, evaluates and publishes as the ending asks. Leaves the result in r->center on every rank. */
void finish_run(run *r, ending end, outcome *out, error *err);

/* For a resumed run that was finished and has nothing to do: the stored outcome, with nothing written. */
void finish_as_saved(run *r, outcome *out, error *err);

/* Collective, with r->center gathered after END_DONE or END_SETTLED. Scores the run's model on all rows, and
 * returns the ending that its score leaves it. */
ending score_finished(run *r, ending end, error *err);
