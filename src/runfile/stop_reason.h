/* Why a job stopped, which is kept apart from whether it failed. A stopping rule may define its own. */
#pragma once

#include <stdbool.h>

typedef struct stop_reason {
    const char *name, *status; /* as stored in `reason` and `status` */
    bool early;                /* a rule finished it before its planned end */
    bool resumable;            /* it leaves a checkpoint */
} stop_reason;

extern const stop_reason stop_completed, stop_not_converged, stop_worse_than_constant, stop_max_time,
    stop_signal, stop_diverged, stop_error;
