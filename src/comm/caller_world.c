/* Joining a launcher's job on behalf of a library's caller. */
#include "comm/caller_world.h"

#include "comm/launch.h"
#include <stdlib.h>
#include <unistd.h>

static comm started_world;
static pid_t starter; /* a child that it forks has no part in the job */

bool caller_world_is_running(void)
{
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

MPI_Comm caller_world_from_fortran(int handle)
{
    MPI_Comm found = caller_world_is_running() ? MPI_Comm_f2c(handle) : MPI_COMM_NULL;
    return found ? found : MPI_COMM_NULL; /* Open MPI gives NULL for a number that is no communicator */
}

static void leave_at_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0 && getpid() == starter && caller_world_is_running())
        launch_leave(&started_world, status);
}

comm caller_world_join(error *err)
{
    comm world = comm_solo();
    int started = 0;
    MPI_Initialized(&started);
    if (!started) {
        launch_join(&started_world, err);
        if (!caller_world_is_running())
            return world;
        starter = getpid();
        on_exit(leave_at_exit, NULL);
    }
    if (launch_is_broken())
        fail(err, EASGD_ERR_MPI, "an earlier run lost a rank, so no other can start in this job");
    if (!failed(err) && comm_adopt(MPI_COMM_WORLD, &world, err) == EASGD_OK)
        launch_check_joined(err);
    return world;
}

void caller_world_abort(int status)
{
    if (caller_world_is_running())
        launch_abort(status);
    _Exit(status);
}
