/* Waiting for MPI requests. */
#include "comm/wait.h"

#include "base/clock.h"

/* Each test moves a collective on by one stage at most, so one is too few. */
bool has_completed(MPI_Request *request)
{
    int done = *request == MPI_REQUEST_NULL;
    for (int attempt = 0; !done && attempt < 8; attempt++)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

void wait_for(MPI_Request *request)
{
    for (double began = clock_seconds(); !has_completed(request);)
        clock_back_off(began);
}
