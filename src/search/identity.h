/* What a resumed search must share with the saved one, since trials compare only if all that affects them is
 * the same. */
#pragma once

#include "search/trial.h"

/* A new object that stands for the contents of the data and of any warm start. */
json_t *search_identity(const trial_context *context, error *err);

/* Of the identity and of the stored settings that affect the trials. */
uint32_t search_checksum(json_t *stored, json_t *identity, error *err);

/* Refuses the first part of the identity, or setting, that differs from the saved search's. */
easgd_status search_check_same(const settings *s, json_t *identity, const runfile *file, error *err);
