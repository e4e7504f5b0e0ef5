/* Chooses a factorisation machine's rank, penalties and length by brief fits, on training rows that it holds
 * out of them. */
#pragma once

#include "train/problem.h"

typedef struct factor_choice {
    size_t rank;
    double l2, bias_l2;
    double effort; /* see train/factors/steps.h */
} factor_choice;

/* Which of those the trials may change. */
typedef struct factor_freedom {
    bool rank, l2, bias_l2, effort;
} factor_freedom;

/* Collective, and agrees on err. Returns `given` with its open parts filled in. The settings have a batch. */
factor_choice factors_try(const comm *world, const problem *prepared, const settings *s, factor_choice given,
                          factor_freedom open, const logger *logs, error *err);
