/* From the command line to settings and operands. */
#pragma once

#include "cli/command.h"

typedef enum help_wanted { HELP_NONE, HELP_COMMON, HELP_ALL } help_wanted;

/* words[0] is the command's name. Reads the flags, then the config if the command takes one; the caller
 * frees its path. */
easgd_status arguments_read(const command *which, int count, char **words, settings *s, text_list *operands,
                            char **config, help_wanted *help, error *err);
