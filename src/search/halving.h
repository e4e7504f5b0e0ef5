/* Successive halving: which combinations of options to run next, and for how long. */
#pragma once

#include "runfile/search_columns.h"
#include "search/round.h"

typedef struct halving {
    size_t combinations;
    bool exhaustive; /* every one runs in full */
} halving;

/* The round that follows the first `count` rows of `trials`; an empty one ends the search. */
void halving_next(const halving *rules, const series *trials, size_t count, trial_round *out);

/* The work of a search in which no trial fails, in full-length trials. */
double halving_usual_work(const halving *rules);
