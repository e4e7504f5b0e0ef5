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
        helper->serve(helper->context);
        sched_yield();
    }
}

void progress_thread_start(progress_thread *helper, void (*serve)(void *context), void *context)
{
    helper->serve = serve;
    helper->context = context;
    atomic_store(&helper->wanted, true);
    thread_start_beside(&helper->polling, poll_while_wanted, helper);
}

void progress_thread_stop(progress_thread *helper)
{
    atomic_store(&helper->wanted, false);
    thread_collect(&helper->polling, true);
}
