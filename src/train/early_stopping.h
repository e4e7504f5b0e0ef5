/* The rows that a network holds out for itself, and what it learns from them once its steps are over. */
#pragma once

#include "train/fitting.h"

enum { STOPPING_FOLDS = 5 };

/* How many of those folds length_search is to run, in place of holding rows out; often none. The settings
 * must be as the user gave them. */
int early_stopping_folds(const settings *s, int64_t rows);

/* For data_request: the option stop-holdout, or its default for so many training rows. */
int64_t early_stopping_rows(const settings *s, int64_t rows);

/* Draws the network's scores toward those of the best constant, by as much as the held-out rows ask. */
void early_stopping_calibrate(fitting *fit, void *x, error *err);
