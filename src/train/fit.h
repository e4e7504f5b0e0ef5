/* Fits a prepared problem on the engine. */
#pragma once

#include "engine/session.h"
#include "train/fitting.h"

/* Sees the model of a fit that has succeeded, on every rank. */
typedef struct fit_observer {
    void (*look)(void *self, fitting *fit, const void *x, error *err);
    void *self;
} fit_observer;

/* As below, with an observer or NULL. */
easgd_status problem_fit_and_look(problem *prepared, const comm *group, const settings *s,
                                  const session_setup *setup, const fit_observer *after, session_result *out,
                                  error *err);

/* Collective over `group`: the world of problem_prepare, or comm_solo() on any of its ranks. Fits from the
 * seeded start, under the prepared settings or a copy with another lr, epochs or steps. The setup's objective
 * is ignored. The scores are those of all rows, in the user's units. After EASGD_ERR_DIVERGED the result is
 * filled too. */
static inline easgd_status problem_fit(problem *prepared, const comm *group, const settings *s,
                                       const session_setup *setup, session_result *out, error *err)
{
    return problem_fit_and_look(prepared, group, s, setup, NULL, out, err);
}
