/* Formatting lines for a logger. */
#include "base/logger.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_SIZE = 2048 };

void log_note(const logger *to, const char *format, ...)
{
    if (!to || !to->note)
        return;
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    to->note(to->self, line);
}

void log_progress(const logger *to, double fraction, const char *format, ...)
{
    if (!to || !to->progress)
        return;
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    to->progress(to->self, line, fraction);
}
