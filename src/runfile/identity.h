/* Refusing to resume a job that is not the saved one. */
#pragma once

#include "base/error.h"
#include <jansson.h>

/* Fails for the first member of `now` that `saved` has otherwise; an absent one is null. The message says
 * that `subject` has changed, and ends with `advice`. */
easgd_status identity_check(json_t *now, json_t *saved, const char *subject, const char *advice, error *err);
