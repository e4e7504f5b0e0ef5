/* Refuses a training that its data or its hosts cannot bear, before the first step. */
#pragma once

#include "train/problem.h"

/* Refuses a method that would misweigh hosts with rows of their own. */
void check_host_local(const settings *s, const dataset *data, int workers, error *err);

/* Collective. Refuses a holdout that can score nothing. */
void check_held_out_weights(const comm *world, dataset *data, error *err);

/* Collective, and agrees on err. Refuses a batch that must be held whole, and that a host has no room for. */
easgd_status check_batch_fits(const comm *world, const problem *prepared, int64_t batch_rows, error *err);
