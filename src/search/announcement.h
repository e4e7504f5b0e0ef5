/* What a search of options tells the user before its first trial. */
#pragma once

#include "search/views.h"

void announce_search(const search_config *config, const data_views *views, int ranks, const logger *logs);
