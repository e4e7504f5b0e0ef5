/* A search's options, resolved. */
#pragma once

#include "search/strategy.h"

typedef struct search_config {
    strategy rules;
    const char *out, *winner;
    bool force;
    double max_time;               /* infinite for none */
    const settings *trial_options; /* what the trials share */
} search_config;

/* Also gives the trials' optimizer and length their defaults. The options must outlive the config. */
easgd_status search_config_resolve(settings *s, search_config *out, error *err);
