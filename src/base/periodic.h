/* A function that a second thread calls once a second. */
#pragma once

#include "base/thread.h"
#include <semaphore.h>

/* Starts zeroed, and must not move while it runs. */
typedef struct periodic {
    thread calling;
    sem_t stopped;
    void (*tick)(void *argument);
    void *argument;
} periodic;

/* Where no thread can be made, there are no calls. */
void periodic_start(periodic *timer, void (*tick)(void *argument), void *argument);

/* Returns at once unless a call is under way. */
void periodic_stop(periodic *timer);
