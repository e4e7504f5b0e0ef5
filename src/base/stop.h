/* This process's request to save and stop, which a signal handler may raise. */
#pragma once

#include <stdbool.h>

void stop_request(void);
bool stop_requested(void);
void stop_clear(void);

/* Between these, a signal that would end the process only requests a stop, so that drafts can be removed. The
 * second call then lets it end the process. */
void stop_hold_signals(void);
void stop_release_signals(void);
