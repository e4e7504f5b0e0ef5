/* Keeping a command's outputs off its inputs, off each other, and off the output of a live job. */
#pragma once

#include "cli/command.h"

/* Refuses a command line that could write over any of those, by whatever path. `words` are its arguments as
 * typed, from the command's name on. */
easgd_status outputs_check(const command *which, const invocation *call, int count, char **words, error *err);
