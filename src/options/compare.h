/* Comparing what the user gives now with the settings of a stored job. */
#pragma once

#include "options/settings.h"

/* Fails for the first given option that has another value in the finished job at `path`. Paths are left
 * out: what they hold is compared. */
easgd_status settings_check_unchanged(const settings *s, json_t *stored, const char *path, error *err);
