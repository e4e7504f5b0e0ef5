/* The search for a learning rate or for other options: what `easgd search` does. */
#pragma once

#include "base/logger.h"
#include "comm/comm.h"
#include "options/settings.h"

/* Collective. On rank 0, *result gets the summary and the `trials`, also when the search was stopped. */
easgd_status search_run(const comm *world, settings *s, const text_list *data, const logger *logs,
                        json_t **result, error *err);

/* Gives `out` and `winner` their defaults, which search_run needs. */
void search_name_outputs(settings *s);
