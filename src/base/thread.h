/* One piece of work at a time on a thread of its own, so that the caller can go on polling. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Starts zeroed. */
typedef struct task {
    pthread_t thread;
    void (*work)(void *argument);
    void *argument;
    double seconds; /* that the last piece took */
    atomic_bool complete;
    bool started, threaded;
} task;

/* The task must be idle. Where no thread can be made, the work is done before this returns. */
void task_start(task *job, void (*work)(void *argument), void *argument);

/* For work that lasts until the caller ends it, and is better left undone than done in the caller's thread.
 */
void task_start_beside(task *job, void (*work)(void *argument), void *argument);

/* True once for each piece of work, when it is complete; the task is then idle again. */
bool task_collect(task *job, bool wait);
