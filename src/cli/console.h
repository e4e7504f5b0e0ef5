/* Notes, progress and errors on standard error. */
#pragma once

#include "base/logger.h"
#include <stdbool.h>

typedef struct console {
    int width; /* 0 in a log */
    bool line_open;
    double began, began_fraction, last_fraction, last_shown;
} console;

/* On a terminal, progress redraws one line. In a log it is plain lines, further and further apart. */
logger console_logger(console *screen);

/* Clears the progress line, so that something else can be printed. */
void console_clear(console *screen);

/* Columns of the terminal on standard output, or 0 when it goes to a file or a pipe, under mpirun too. */
int terminal_width(void);
