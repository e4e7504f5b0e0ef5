/* Waiting for MPI requests. */
#include "comm/wait.h"

#include "base/clock.h"
#include "base/silence.h"
#include <stddef.h>

/* Each test moves a collective on by one stage at most, so one is too few. */
bool has_completed(MPI_Request *request)
{
    int done = *request == MPI_REQUEST_NULL;
    for (int attempt = 0; !done && attempt < 8; attempt++)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

void wait_doing(MPI_Request *request, void (*meanwhile)(void *context), void *context)
{
    static double last_wait;
    silence quiet = {0};
    /* The other ranks have had as much to do as this one, and may be slower at it. */
    double began = clock_seconds(), own_work = last_wait > 0 ? began - last_wait : 0;
    while (!has_completed(request)) {
        if (meanwhile)
            meanwhile(context);
        silence_check(&quiet, own_work, "another rank");
        clock_back_off(began);
    }
    last_wait = clock_seconds();
}

void wait_for(MPI_Request *request) { wait_doing(request, NULL, NULL); }
