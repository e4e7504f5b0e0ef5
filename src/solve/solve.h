/* Least squares from files to a run file. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "options/settings.h"

/* Collective, and agrees on err: EASGD_ERR_DIVERGED if the tolerance was not reached, with the best x kept.
 * Once x is written, *result on rank 0 is its summary, which for few unknowns also lists `solution`
 * and `names`. */
easgd_status solve_files(const comm *world, const text_list *paths, settings *options, const logger *logs,
                         json_t **result, error *err);
