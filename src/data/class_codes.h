/* Telling labels that are codes of classes from those that are counts or other amounts. */
#pragma once

#include "data/tally.h"

enum { FEW_CLASSES = 20 };

typedef enum number_kind {
    NUMBERS_CODES,
    NUMBERS_COUNTS, /* few and whole, as codes are, but spread or named as counts */
    NUMBERS_AMOUNTS,
} number_kind;

/* Whether all are whole numbers, and so few or so regular that they may be codes. */
bool could_be_codes(const tally *seen);

/* `sorted` has the tally's distinct values. The name of the labels may be NULL. */
number_kind number_kind_of(const tally *seen, const double *sorted, const char *name);
