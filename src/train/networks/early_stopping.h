/* Sizes the rows that a network holds out to choose the length of its run. */
#pragma once

#include <stdint.h>

enum { STOPPING_FOLDS = 5 };

/* How many of so many training rows to set aside; none if they are too few to spare. */
int64_t early_stopping_rows(int64_t rows);

/* In that case, how many of STOPPING_FOLDS folds length_search is to run. Otherwise none. */
int early_stopping_folds(int64_t rows);
