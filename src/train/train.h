/* Training, from data files to a run file. */
#pragma once

#include "engine/session.h"

/* Collective. *summary is the engine's with the model and its settings added, or NULL if no run began. */
easgd_status train_run(const comm *world, settings *s, const text_list *paths, const logger *logs,
                       json_t **summary, error *err);
