/* Chooses the length of a network's run on few rows by cross-validation. One set of held-out rows would be
 * too small to judge by, and too large to spare. */
#pragma once

#include "train/problem.h"

/* Collective, and agrees on err. Trains for the settings' epochs on each of that many folds, and returns the
 * epochs that take a run as far as their mean held-out loss was least. */
double length_search(const comm *world, problem *prepared, const settings *s, int folds, error *err);
