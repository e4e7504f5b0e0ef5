/* Resolving a search's options. */
#include "search/config.h"

#include <math.h>

enum { DEFAULT_EPOCHS = 20 };

easgd_status search_config_resolve(settings *s, search_config *out, error *err)
{
    CHOOSE_TEXT(s, optimizer, "adam");
    if (!s->has.steps)
        CHOOSE(s, epochs, DEFAULT_EPOCHS);
    *out = (search_config){.out = s->out,
                           .winner = s->winner,
                           .force = s->force,
                           .max_time = s->has.max_time ? s->max_time : INFINITY,
                           .trial_options = s};
    return strategy_read(s, &out->rules, err);
}
