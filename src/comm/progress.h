/* Serving other hosts' one-sided calls from a second thread, while this one is busy outside MPI. */
#pragma once

#include "base/thread.h"
#include "comm/comm.h"

/* Starts zeroed. */
typedef struct progress_thread {
    thread polling;
    const comm *world;
    atomic_bool wanted;
} progress_thread;

/* The caller makes no MPI call between the two. That is MPI_THREAD_SERIALIZED, which Open MPI and MPICH give
 * at every level. */
void progress_thread_start(progress_thread *helper, const comm *world);
void progress_thread_stop(progress_thread *helper);
