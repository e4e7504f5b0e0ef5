/* From settings to a plan. */
#pragma once

#include "engine/method.h"

struct plan;

/* The method that a run with these settings will use. Its `center` is NULL unless it has several. */
const method *plan_method(const settings *s, int workers);

/* Collective. Checks the settings, chooses those that are the engine's, and fills r->plan but for `total`,
 * `rates` and `tau`. */
easgd_status plan_make(struct run *r, error *err);

/* Sets those three, once r->at says where the run starts. */
easgd_status plan_length(struct run *r, error *err);

int64_t longest_automatic_tau(const struct run *r);

/* The name of the way that exchanges travel. */
const char *plan_transport(const struct plan *p);
