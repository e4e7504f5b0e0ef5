/* A thread that keeps entering MPI. */
#include "comm/progress.h"

#include "base/clock.h"
#include <sched.h>

/* Work that is over sooner holds nobody up. */
static const double DELAY = 1e-3;

static void poll_while_wanted(void *self)
{
    progress_thread *helper = self;
    clock_sleep(DELAY);
    while (atomic_load(&helper->wanted)) {
        comm_progress(helper->world);
        sched_yield();
    }
}

void progress_thread_start(progress_thread *helper, const comm *world)
{
    helper->world = world;
    atomic_store(&helper->wanted, true);
    thread_start_beside(&helper->polling, poll_while_wanted, helper);
}

void progress_thread_stop(progress_thread *helper)
{
    atomic_store(&helper->wanted, false);
    thread_collect(&helper->polling, true);
}
