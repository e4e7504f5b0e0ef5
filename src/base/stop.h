/* This process's request to save and stop, which a signal handler may raise. */
#pragma once

#include <stdbool.h>

void stop_request(void);
bool stop_requested(void);
void stop_clear(void);
