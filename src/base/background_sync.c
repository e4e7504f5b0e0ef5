/* fsync as the job of a thread. */
#include "base/background_sync.h"
#include <errno.h>
#include <unistd.h>

static void sync_and_close(void *self)
{
    background_sync *syncs = self;
    if (fsync(syncs->descriptor) != 0 && !syncs->cause)
        syncs->cause = errno;
    close(syncs->descriptor);
}

void background_sync_start(background_sync *syncs, int descriptor)
{
    background_sync_finish(syncs);
    syncs->descriptor = descriptor;
    thread_start(&syncs->job, sync_and_close, syncs);
}

int background_sync_finish(background_sync *syncs)
{
    thread_collect(&syncs->job, true);
    return syncs->cause;
}
