/* Which learning rates to try. */
#pragma once

#include "runfile/search_columns.h"
#include "search/round.h"

enum { MOST_GRID_RATES = 40 };
_Static_assert(10 * MOST_GRID_RATES <= MOST_COMBINATIONS, "a round holds the grid with its refinements");

/* A short trial is a complete run of one in this many parts of the full length. */
enum { SHORT_DIVISOR = 10 };

typedef struct strategy {
    bool exhaustive;
    double grid[MOST_GRID_RATES]; /* rising */
    size_t count;
} strategy;

/* From the options `strategy` and `rates`. */
easgd_status strategy_read(const settings *s, strategy *out, error *err);

/* The round that follows the first `count` rows of `trials`; an empty one ends the search. */
void strategy_next(const strategy *rules, const series *trials, size_t count, trial_round *out);

/* The work that a search usually takes, in full-length trials. */
double strategy_usual_work(const strategy *rules);
