/* Prepares a factorisation machine: its model, and the settings that the user left out. */
#pragma once

#include "train/problem.h"

/* Once the rows are open. Fills in the config, but for the scaling. `earlier` is that of any warm start. */
easgd_status factors_choose_model(settings *s, problem *prepared, const model_config *earlier, error *err);

/* Collective, and agrees on err. Once the labels are chosen, does all the rest. A warm start's scaling is
 * taken over. */
easgd_status factors_choose_settings(const comm *world, settings *s, problem *prepared, model_config *earlier,
                                     int workers, const logger *logs, error *err);

/* The line that introduces the model. */
void factors_announce(const problem *prepared, const settings *s, const logger *logs);
