/* Everything that is written from the option table: help, the man page, completion and the reference. */
#pragma once

#include "cli/command.h"

/* Ends with NULL. */
extern const command *const commands[];

void help_overview(void);
void help_command(const command *which, bool all);

/* Prints the reference as "man", "bash" or "markdown". */
easgd_status help_reference(const char *form, error *err);

enum { USAGE_SIZE = 128 };

/* Such as "--lr RATE". Returns out. */
const char *option_usage(const option_row *row, char out[USAGE_SIZE]);

/* The default as the user would be told it, or NULL. */
static inline const char *option_default(const option_row *row)
{
    return row->automatic ? row->automatic : row->preset;
}
