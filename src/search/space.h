/* The combinations of options that a search tries. They depend on the options and the seed alone. */
#pragma once

#include "search/variation.h"

/* Starts zeroed, which is the space of a search of learning rates. */
typedef struct space {
    json_t *values;       /* an array of them for each varied option, by its name */
    json_t *combinations; /* an array of objects, each with a value of every such option */
    double size;          /* of the whole grid, from which the combinations may be a sample */
} space;

/* From the options `vary`, `trials`, `strategy` and `seed`. Free it after a failure too. */
easgd_status space_read(const settings *s, space *out, error *err);
void space_free(space *options);
