/* A model on its data: prepared once, then fitted any number of times. */
#pragma once

#include "engine/session.h"

typedef struct problem problem;

/* Collective, and agrees on err. Loads the data at `paths`, so that every rank can reach every row, and
 * chooses for `workers` workers whatever has no value yet: model, optimizer, batch, epochs and lr. A search
 * gets the choices that train makes when it is given a rate. */
easgd_status problem_prepare(const comm *world, settings *s, const text_list *paths, int workers,
                             const logger *logs, problem **out, error *err);

/* Collective over `group`: the world of problem_prepare, or comm_solo() on any of its ranks. Fits from the
 * seeded start, under the prepared settings or a copy with another lr, epochs or steps. The setup's objective
 * is ignored. The scores are those of all rows, in the user's units. After EASGD_ERR_DIVERGED the result is
 * filled too. */
easgd_status problem_fit(problem *task, const comm *group, const settings *s, const session_setup *setup,
                         session_result *out, error *err);

/* Training rows in an epoch. */
int64_t problem_rows(const problem *task);

/* What a resumed run or search must share with the saved one. It belongs to the problem. */
json_t *problem_identity(const problem *task);

/* Not collective. NULL is allowed. */
void problem_free(problem *task);
