/* Work on a background thread. */
#include "base/thread.h"

#include "base/clock.h"

static void *perform(void *self)
{
    task *job = self;
    double began = clock_seconds();
    job->work(job->argument);
    job->seconds = clock_seconds() - began;
    atomic_store(&job->complete, true);
    return NULL;
}

void task_start_beside(task *job, void (*work)(void *argument), void *argument)
{
    job->work = work;
    job->argument = argument;
    job->started = true;
    atomic_store(&job->complete, false);
    job->threaded = pthread_create(&job->thread, NULL, perform, job) == 0;
}

void task_start(task *job, void (*work)(void *argument), void *argument)
{
    task_start_beside(job, work, argument);
    if (!job->threaded)
        perform(job);
}

bool task_collect(task *job, bool wait)
{
    if (!job->started || (!wait && !atomic_load(&job->complete)))
        return false;
    if (job->threaded)
        pthread_join(job->thread, NULL);
    job->started = false;
    return true;
}
