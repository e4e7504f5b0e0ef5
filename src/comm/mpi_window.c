/* Making MPI windows, and saying why when that fails. */
#include "comm/mpi_window.h"

#include "comm/wait.h"
#include "comm/watchdog.h"
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum { ALIGNMENT = 64 };

/* Collective. Open MPI backs windows with a file in /dev/shm, and hangs if that cannot hold one. */
static bool backing_has_room(const comm *world, size_t size)
{
    const char *folder = getenv("OMPI_MCA_osc_sm_backing_directory");
    double spare = (double)(1 + world->size) * (4 << 20); /* the ranks' message buffers grow there too */
    struct statvfs space;
    int32_t room = world->rank != 0 || statvfs(folder ? folder : "/dev/shm", &space) != 0 ||
                   (double)space.f_bavail * (double)space.f_frsize > (double)size + spare;
    comm_broadcast(world, 0, &room, sizeof room);
    return room;
}

static int allocate_direct(const comm *world, MPI_Aint size, mpi_window *out)
{
    char *bytes;
    int unit, code = MPI_Win_allocate_shared(world->rank == 0 ? size + ALIGNMENT : 0, 1, MPI_INFO_NULL,
                                             world->handle, &bytes, &out->handle);
    if (code == MPI_SUCCESS)
        code = MPI_Win_shared_query(out->handle, 0, &size, &unit, &bytes);
    if (code == MPI_SUCCESS)
        out->bytes = bytes + (ALIGNMENT - (uintptr_t)bytes % ALIGNMENT) % ALIGNMENT;
    return code;
}

/* Without room in /dev/shm, the window is made over memory of our own, which MPI may reach more slowly. */
static int allocate_remote(const comm *world, MPI_Aint size, bool room, mpi_window *out, error *err)
{
    MPI_Aint mine = world->rank == 0 ? size : 0;
    if (room)
        return MPI_Win_allocate(mine, 1, MPI_INFO_NULL, world->handle, &out->bytes, &out->handle);
    comm alone = comm_solo();
    host_memory_create(&alone, (size_t)mine, &out->spare, err);
    out->bytes = out->spare.bytes;
    return MPI_Win_create(out->bytes, out->bytes ? mine : 0, 1, MPI_INFO_NULL, world->handle, &out->handle);
}

static void explain(int code, error *err)
{
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, cause, &length);
    fail(err, EASGD_ERR_MPI,
         "cannot make an MPI window (%s): no one-sided component of Open MPI reaches all ranks. Set "
         "OMPI_MCA_osc=sm,pt2pt for Open MPI 4, or OMPI_MCA_osc=sm,rdma,ucx for Open MPI 5; a program that "
         "uses "
         "the library can call easgd_prepare_mpi before MPI_Init, and must not ask for MPI_THREAD_MULTIPLE",
         cause);
}

/* Collective. Around a call that makes a window. */
static void begin_making(const comm *world, watchdog *dog)
{
    comm_barrier(world); /* a rank that is still busy is not one that is stuck */
    watchdog_start(dog, "make a window", world->rank, world->size);
    MPI_Comm_set_errhandler(world->handle, MPI_ERRORS_RETURN);
}

static void end_making(const comm *world, watchdog *dog, int code, error *err)
{
    MPI_Comm_set_errhandler(world->handle, MPI_ERRORS_ARE_FATAL);
    watchdog_stop(dog);
    if (code != MPI_SUCCESS)
        explain(code, err);
}

easgd_status mpi_window_expose(const comm *world, const host_memory *memory, MPI_Win *out, error *err)
{
    watchdog dog;
    begin_making(world, &dog);
    end_making(world, &dog,
               MPI_Win_create(memory->bytes, (MPI_Aint)memory->size, 1, MPI_INFO_NULL, world->handle, out),
               err);
    return comm_agree(world, err);
}

/* Collective, and agrees on err. Leaves no window unless every rank has it. */
static easgd_status allocate_through_mpi(const comm *world, size_t size, bool room, mpi_window *out,
                                         error *err)
{
    watchdog dog;
    begin_making(world, &dog);
    int code = out->direct ? allocate_direct(world, (MPI_Aint)size, out)
                           : allocate_remote(world, (MPI_Aint)size, room, out, err);
    end_making(world, &dog, code, err);
    if (code == MPI_SUCCESS && world->rank == 0 && out->bytes)
        memset(out->bytes, 0, size);
    /* Freeing is collective, so a window that only some ranks got is left to MPI_Finalize. */
    if (comm_agree(world, err) != EASGD_OK)
        out->handle = MPI_WIN_NULL;
    return err->status;
}

easgd_status mpi_window_create(const comm *world, size_t size, bool direct, mpi_window *out, error *err)
{
    *out = (mpi_window){.direct = direct || is_solo(world), .handle = MPI_WIN_NULL, .world = *world};
    bool room = !is_solo(world) && backing_has_room(world, size);
    if (!out->direct)
        return allocate_through_mpi(world, size, room, out, err);
    /* Of Open MPI's one-sided components only sm shares memory, and a site may have turned it off. */
    error refusal = {0};
    if (room && allocate_through_mpi(world, size, room, out, &refusal) == EASGD_OK)
        return comm_agree(world, err);
    if (host_memory_create(world, size, &out->spare, err) == EASGD_OK && !out->spare.shared) {
        if (failed(&refusal))
            fail(err, refusal.status, "%s", refusal.message);
        fail(err, EASGD_ERR_MEMORY,
             "/dev/shm has no room for a window of %zu MiB; enlarge it, or set "
             "OMPI_MCA_osc_sm_backing_directory to a folder with room",
             (size >> 20) + 1);
    }
    out->bytes = out->spare.bytes;
    return err->status;
}

void mpi_window_free(mpi_window *memory)
{
    if (memory->world.size > 0 && memory->handle != MPI_WIN_NULL) {
        comm_barrier(&memory->world); /* freeing spins while it waits */
        MPI_Win_free(&memory->handle);
    }
    host_memory_free(&memory->spare);
    *memory = (mpi_window){0};
}
