/* Least squares from files to a run file. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "solve/result.h"

/* Collective, and agrees on err: EASGD_ERR_DIVERGED if the tolerance was not reached, with the best x kept.
 * Once x is written, *result on rank 0 holds it; free the result in any case. */
easgd_status solve_files(const comm *world, const text_list *paths, settings *s, const logger *logs,
                         solve_result *result, error *err);
