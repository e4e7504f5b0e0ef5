/* How long a process has waited for another, and what it does when that is too long. */
#pragma once

/* Starts zeroed. */
typedef struct silence {
    double seconds, last_look;
} silence;

/* The seconds since the first call. Those in which this process did not run, as in a suspended job, are left
 * out. */
double silence_grow(silence *quiet);

/* From now on, silence_check calls give_up, which does not return, after so many seconds. NULL for never. */
void silence_set_limit(double seconds, void (*give_up)(const char *message));

/* For a loop that waits for `whom`, who may take `expected` seconds beyond the limit. */
void silence_check(silence *quiet, double expected, const char *whom);
