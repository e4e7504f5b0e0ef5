/* Prepares a problem: loads its data, and chooses its model and its defaults. */
#pragma once

#include "train/problem.h"

/* Collective, and agrees on err. Loads the data at `paths`, so that every rank can reach every row, and
 * chooses for `workers` workers whatever has no value yet: model, optimizer, batch, epochs and lr. A search
 * gets the choices that train makes when it is given a learning rate. */
easgd_status problem_prepare(const comm *world, settings *s, const text_list *paths, int workers,
                             const logger *logs, problem **out, error *err);
