/* Open MPI's run-time parameters, as they stand before MPI_Init. */
#pragma once

#include <stdbool.h>

/* Whether a parameter such as "btl" is as Open MPI's package left it. False if the environment, the user's
 * file or the site's file chooses a value, and if the site's file cannot be found. */
bool mca_parameter_is_stock(const char *name);
