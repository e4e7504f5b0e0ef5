/* Whether each host has the memory for its ranks' copies of the parameters. */
#pragma once

#include "comm/comm.h"
#include "engine/config.h"

/* Collective, and agrees on err. Call it before those copies are made: the system grants more than it has,
 * and kills a rank only when that touches it. */
easgd_status memory_check(const comm *world, const session_config *config, bool rolls_back, bool has_file,
                          error *err);
