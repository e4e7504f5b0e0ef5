/* From settings to a plan. */
#pragma once

#include "engine/run.h"

/* Collective. Checks the settings, chooses those that are the engine's, and fills r->plan but for `total`. */
easgd_status plan_make(run *r, error *err);

/* Sets plan.total, once r->at says where the run starts. */
easgd_status plan_length(run *r, error *err);

/* The name of the way that exchanges travel. */
const char *plan_transport(const plan *p);
