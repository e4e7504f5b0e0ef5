/* This process's request to save and stop, which a signal handler may raise. */
#pragma once

#include "base/error.h"

void stop_request(void);
bool stop_requested(void);
void stop_clear(void);

/* From here on there is work to save, so the program's signals request a stop and no longer end it. */
void stop_begin_work(void);
bool stop_work_has_begun(void);

/* Between these, a signal that would end the process only requests a stop, so that temporary files can be
 * removed. The second call then lets it end the process. */
void stop_hold_signals(void);
void stop_release_signals(void);

/* For the loops between the two: fails if a stop was requested. */
easgd_status stop_check_writing(const char *path, error *err);
