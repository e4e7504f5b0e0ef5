/* One job at a time on a thread of its own, so that the caller can go on polling. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct thread {
    pthread_t handle;
    void (*work)(void *argument);
    void *argument;
    double seconds; /* that the last job took */
    atomic_bool complete;
    bool started, threaded;
} thread;

/* The thread must be idle. Where no thread can be made, the work is done before this returns. */
void thread_start(thread *job, void (*work)(void *argument), void *argument);

/* For work that lasts until the caller ends it, and is better left undone than done in the caller's thread.
 */
void thread_start_beside(thread *job, void (*work)(void *argument), void *argument);

/* True once for each job, when it is complete; the thread is then idle again. */
bool thread_collect(thread *job, bool wait);
