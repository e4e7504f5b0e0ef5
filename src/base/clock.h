/* Time, and waiting without burning a core. */
#pragma once

/* Seconds on a clock that never goes back. */
double clock_seconds(void);

void clock_sleep(double seconds);

/* One pause in a polling loop that began at clock time `since`: it yields the core at first, then sleeps
 * for a small share of the time already waited, 1 ms at most. */
void clock_back_off(double since);
