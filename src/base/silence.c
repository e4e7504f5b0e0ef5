/* Timing a wait. */
#include "base/silence.h"

#include "base/clock.h"
#include <math.h>
#include <stdio.h>

static const double LONGEST_LOOK_GAP = 0.25;

static double limit;
static void (*on_limit)(const char *message);

double silence_grow(silence *quiet)
{
    double now = clock_seconds();
    quiet->seconds += quiet->last_look > 0 ? fmin(now - quiet->last_look, LONGEST_LOOK_GAP) : 0;
    quiet->last_look = now;
    return quiet->seconds;
}

void silence_set_limit(double seconds, void (*give_up)(const char *message))
{
    limit = seconds;
    on_limit = give_up;
}

void silence_check(silence *quiet, double expected, const char *whom)
{
    char message[200];
    if (!on_limit || silence_grow(quiet) <= limit + expected)
        return;
    snprintf(message, sizeof message,
             "%s has been silent for %.0f s, so the job ends; go on with --resume, and raise --timeout if it "
             "was only slow",
             whom, quiet->seconds);
    on_limit(message);
}
