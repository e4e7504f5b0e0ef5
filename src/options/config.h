/* YAML configs: a flat mapping of option names to values or lists. Only a keyed option nests. */
#pragma once

#include "options/settings.h"
#include <stdio.h>

/* Sets the options that are not yet given, so flags read earlier override the file. */
easgd_status config_read(settings *s, const char *path, error *err);

/* Writes an object of option values as a config that config_read takes. */
easgd_status config_write(json_t *values, FILE *stream, error *err);
