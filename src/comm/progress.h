/* Serving other hosts' one-sided calls from a second thread, while this one is busy outside MPI. */
#pragma once

#include "base/thread.h"

/* Starts zeroed. */
typedef struct progress_thread {
    thread polling;
    void (*serve)(void *context);
    void *context;
    atomic_bool wanted;
} progress_thread;

/* The caller makes no MPI call between the two. That is MPI_THREAD_SERIALIZED, which Open MPI and MPICH give
 * at every level. */
void progress_thread_start(progress_thread *helper, void (*serve)(void *context), void *context);
void progress_thread_stop(progress_thread *helper);
