/* A time limit on the MPI calls that block: starting, making a window, and finalizing. */
#pragma once

#include "base/periodic.h"

/* EX_UNAVAILABLE: a rank stopped answering, and the same command with --resume will go on. */
enum { EXIT_RANK_SILENT = 69 };

typedef struct watchdog {
    periodic timer;
    const char *task;
    double seconds_left, limit;
} watchdog;

/* Unless watchdog_stop follows in time, reports that MPI cannot `task` and ends this process, and with it the
 * job. The limit is EASGD_START_TIMEOUT seconds, or two minutes and a tenth of a second for each rank. */
void watchdog_start(watchdog *dog, const char *task, int rank, int ranks);
void watchdog_stop(watchdog *dog);

/* The last words of a process that gives up go to this function, if one is set. */
void watchdog_set_reporter(void (*report)(const char *message));
void watchdog_report(const char *message);
