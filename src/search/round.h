/* The trials that a search runs side by side. A round depends on the results of earlier rounds alone, never
 * on ranks or the clock. */
#pragma once

#include "search/variation.h"

typedef struct trial_spec {
    double lr;          /* in a search of learning rates */
    int divisor;        /* it is a complete run of one in this many parts of the full length */
    size_t combination; /* from 1, in a search of options */
    size_t number;      /* from 1 */
} trial_spec;

/* Of a fixed size and without pointers, so that it can be sent as it is. */
typedef struct trial_round {
    size_t count;
    trial_spec specs[MOST_COMBINATIONS];
} trial_round;
