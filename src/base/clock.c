/* Time and waiting. */
#include "base/clock.h"

#include <math.h>
#include <sched.h>
#include <time.h>

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void clock_sleep(double seconds)
{
    struct timespec length = {.tv_sec = (time_t)seconds, .tv_nsec = (long)(1e9 * (seconds - floor(seconds)))};
    nanosleep(&length, NULL);
}

void clock_back_off(double since)
{
    double waited = clock_seconds() - since;
    if (waited < 500e-6)
        sched_yield();
    else
        clock_sleep(fmin(waited / 16, 1e-3));
}
