/* Work on a background thread. */
#include "base/thread.h"

#include "base/clock.h"

static void *perform(void *self)
{
    thread *job = self;
    double began = clock_seconds();
    job->work(job->argument);
    job->seconds = clock_seconds() - began;
    atomic_store(&job->complete, true);
    return NULL;
}

void thread_start_beside(thread *job, void (*work)(void *argument), void *argument)
{
    job->work = work;
    job->argument = argument;
    job->started = true;
    atomic_store(&job->complete, false);
    job->threaded = pthread_create(&job->handle, NULL, perform, job) == 0;
}

void thread_start(thread *job, void (*work)(void *argument), void *argument)
{
    thread_start_beside(job, work, argument);
    if (!job->threaded)
        perform(job);
}

bool thread_collect(thread *job, bool wait)
{
    if (!job->started || (!wait && !atomic_load(&job->complete)))
        return false;
    if (job->threaded)
        pthread_join(job->handle, NULL);
    job->started = false;
    return true;
}
