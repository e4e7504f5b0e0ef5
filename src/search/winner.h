/* The winner of a search, as a config that train takes. */
#pragma once

#include "options/settings.h"

/* Holds the settings that the trials shared, the data and the learning rate, so that train repeats the
 * winning trial.
 */
easgd_status winner_write(const settings *s, const text_list *data, double lr, const char *path, error *err);

/* Whether a search wrote the file. */
bool winner_recognise(const char *path);
