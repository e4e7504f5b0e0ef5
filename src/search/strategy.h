/* Which learning rates to try. A round depends on the results of earlier rounds alone, never on ranks or the
 * clock. */
#pragma once

#include "options/settings.h"
#include "runfile/search_columns.h"

enum { MOST_GRID_RATES = 40, MOST_ROUND_TRIALS = 10 * MOST_GRID_RATES };

/* A short trial is a complete run of one in this many parts of the full length. */
enum { SHORT_DIVISOR = 10 };

typedef struct strategy {
    bool exhaustive;
    double grid[MOST_GRID_RATES]; /* rising */
    size_t count;
} strategy;

typedef struct trial_spec {
    double lr;
    bool is_short;
} trial_spec;

typedef struct trial_round {
    size_t count;
    trial_spec specs[MOST_ROUND_TRIALS];
} trial_round;

/* From the options `strategy` and `rates`. */
easgd_status strategy_read(const settings *s, strategy *out, error *err);

/* The round that follows the first `count` rows of `trials`; an empty one ends the search. */
void strategy_next(const strategy *rules, const series *trials, size_t count, trial_round *out);

/* The work that a search usually takes, in full-length trials. */
double strategy_usual_work(const strategy *rules);
