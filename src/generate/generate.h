/* Writes a synthetic problem to files. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "options/settings.h"

/* Collective, and agrees on err. The option `out` is a folder of shards, one HDF5 file or a CSV file. HDF5
 * gets a linear truth as /truth/coefficients and /truth/intercept, and the summary has it too if it is short.
 */
easgd_status generate_run(const comm *world, settings *s, const char *kind, const logger *logs,
                          json_t **summary, error *err);
