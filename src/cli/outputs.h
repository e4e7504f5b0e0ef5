/* Keeping a command's outputs off its inputs, off each other, and off the output of a live job. */
#pragma once

#include "cli/command.h"

/* Refuses a command line that could write over any of those, by whatever path. */
easgd_status outputs_check(const invocation *call, error *err);
