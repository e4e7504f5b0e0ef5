/* Syncing files on a second thread, one at a time, while the caller writes on. */
#pragma once

#include "base/thread.h"

/* Starts zeroed. */
typedef struct background_sync {
    thread job;
    int descriptor;
    int cause; /* the errno of the first failure */
} background_sync;

/* Waits for the last file, then takes over the descriptor, and closes it once the file is synced. */
void background_sync_start(background_sync *syncs, int descriptor);

/* Waits for that. Returns 0, or the errno of the first sync that failed. */
int background_sync_finish(background_sync *syncs);
