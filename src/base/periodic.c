/* Calls at intervals, from a thread that can be woken to end. */
#include "base/periodic.h"

#include <errno.h>
#include <time.h>

static void call_until_stopped(void *self)
{
    periodic *timer = self;
    for (struct timespec due;;) {
        clock_gettime(CLOCK_REALTIME, &due);
        due.tv_sec++;
        if (sem_timedwait(&timer->stopped, &due) == 0)
            return;
        if (errno == ETIMEDOUT)
            timer->tick(timer->argument);
    }
}

void periodic_start(periodic *timer, void (*tick)(void *argument), void *argument)
{
    timer->tick = tick;
    timer->argument = argument;
    sem_init(&timer->stopped, 0, 0);
    thread_start_beside(&timer->calling, call_until_stopped, timer);
}

void periodic_stop(periodic *timer)
{
    sem_post(&timer->stopped);
    thread_collect(&timer->calling, true);
    sem_destroy(&timer->stopped);
}
