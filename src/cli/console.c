/* Notes and progress on standard error. */
#include "cli/console.h"

#include "base/clock.h"
#include "report/wording.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* mpirun gives rank 0 a terminal as standard output even when it is piped, but then one without a width. */
static int width_of(int descriptor)
{
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

int terminal_width(void) { return width_of(STDOUT_FILENO); }

void console_clear(console *screen)
{
    if (screen->line_open)
        fputs("\r\033[K", stderr);
    screen->line_open = false;
}

/* Names from a user's files must not steer the terminal. */
static void show_note(void *self, const char *line)
{
    json_t *plain = printable("%s", line);
    console_clear(self);
    fprintf(stderr, "%s\n", json_string_value(plain));
    json_decref(plain);
}

static void describe_time_left(const console *screen, double fraction, double now, char *out, size_t size)
{
    double left = (now - screen->began) * (1 - fraction) / (fraction - screen->began_fraction);
    if (!(left >= 0 && left < 1e8))
        out[0] = '\0';
    else if (left < 100)
        snprintf(out, size, "  %.0f s left", ceil(left));
    else if (left < 6000)
        snprintf(out, size, "  %.0f min left", left / 60);
    else
        snprintf(out, size, "  %.1f h left", left / 3600);
}

static void show_progress(void *self, const char *line, double fraction)
{
    console *screen = self;
    double now = clock_seconds();
    if (screen->began == 0 || fraction < screen->last_fraction) { /* a new phase */
        screen->began = screen->last_shown = now;
        screen->began_fraction = fraction;
    }
    screen->last_fraction = fraction;
    if (now - screen->last_shown < (screen->width ? 0.1 : fmin(fmax(1, (now - screen->began) / 5), 60)))
        return;
    screen->last_shown = now;
    char left[32], whole[512];
    describe_time_left(screen, fraction, now, left, sizeof left);
    snprintf(whole, sizeof whole, "%3.0f%%  %s%s", floor(100 * fraction), line, left);
    if (screen->width)
        fprintf(stderr, "\r%.*s\033[K", screen->width - 1, whole);
    else
        fprintf(stderr, "%s\n", whole);
    screen->line_open = screen->width > 0;
}

logger console_logger(console *screen)
{
    /* Under mpirun, standard error is a pipe to wherever standard output goes. */
    *screen = (console){.width = getenv("OMPI_COMM_WORLD_SIZE") ? terminal_width() : width_of(STDERR_FILENO)};
    return (logger){.self = screen, .note = show_note, .progress = show_progress};
}
