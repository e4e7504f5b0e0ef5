/* Ending a process that is stuck inside MPI. */
#include "comm/watchdog.h"

#include <stdio.h>
#include <stdlib.h>

/* The other ranks wait this much longer, so that the message is rank 0's alone if it can be. */
static const double DEFERENCE_SECONDS = 5;

static void (*reporter)(const char *message);

void watchdog_set_reporter(void (*report)(const char *message)) { reporter = report; }

void watchdog_report(const char *message)
{
    if (reporter)
        reporter(message);
}

/* Counts calls and not the clock, so that the time for which a job is suspended does not count. */
static void count_down(void *self)
{
    watchdog *dog = self;
    if (--dog->seconds_left > 0)
        return;
    char message[512];
    snprintf(message, sizeof message,
             "MPI did not %s within %g s: a rank is missing or frozen, or MPI chose a network that does not "
             "join the hosts (for plain TCP, set UCX_TLS=tcp,self or OMPI_MCA_pml=ob1). EASGD_START_TIMEOUT "
             "sets the seconds to wait",
             dog->task, dog->limit);
    watchdog_report(message);
    _Exit(EXIT_RANK_SILENT); /* MPI_Abort is not safe while another thread is inside MPI */
}

void watchdog_start(watchdog *dog, const char *task, int rank, int ranks)
{
    const char *text = getenv("EASGD_START_TIMEOUT");
    double given = text ? strtod(text, NULL) : 0, limit = given > 0 ? given : 120 + 0.1 * ranks;
    *dog =
        (watchdog){.task = task, .limit = limit, .seconds_left = limit + (rank == 0 ? 0 : DEFERENCE_SECONDS)};
    periodic_start(&dog->timer, count_down, dog);
}

void watchdog_stop(watchdog *dog) { periodic_stop(&dog->timer); }
