/* Fits a prepared problem on the engine. */
#pragma once

#include "engine/session.h"
#include "train/problem.h"

/* Collective over `group`: the world of problem_prepare, or comm_solo() on any of its ranks. Fits from the
 * seeded start, under the prepared settings or a copy with another lr, epochs or steps. The setup's objective
 * is ignored. The scores are those of all rows, in the user's units. After EASGD_ERR_DIVERGED the result is
 * filled too. */
easgd_status problem_fit(problem *prepared, const comm *group, const settings *s, const session_setup *setup,
                         session_result *out, error *err);
