/* Starting and ending MPI, with what each kind of launcher needs. */
#include "comm/launch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/wait.h"
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* What launchers tell their processes, the innermost first: mpirun may itself run inside a Slurm step. */
static const struct launcher {
    const char *name, *size, *rank;
} launchers[] = {
    {"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
    {"the launcher", "PMI_SIZE", "PMI_RANK"},
};

static int number_in(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (getenv(launchers[i].size))
            return &launchers[i];
    return NULL;
}

int launch_rank(void)
{
    const struct launcher *by = find_launcher();
    return number_in(by ? by->rank : "PMIX_RANK", 0);
}

void launch_prepare(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    /* Debian's config turns off pt2pt, the only component that makes windows over TCP. */
    if (strstr(version, "package: Debian OpenMPI"))
        setenv("OMPI_MCA_osc", "^ucx", 0);
}

/* Probing for network hardware takes most of start-up, and a job on one host needs none. */
static void skip_networks_on_one_host(void)
{
    int size = number_in("OMPI_COMM_WORLD_SIZE", 0);
    if (size == 0 || size != number_in("OMPI_COMM_WORLD_LOCAL_SIZE", -1) || getenv("OMPI_MCA_pml") ||
        getenv("OMPI_MCA_btl") || getenv("OMPI_MCA_mtl"))
        return;
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "^ofi,openib,uct,usnic", 0);
    setenv("HWLOC_COMPONENTS", "-linuxio,-pci", 0); /* ranks that are not bound would each walk the PCI bus */
}

static easgd_status refuse_separate_jobs(const struct launcher *by, int size, error *err)
{
    return fail(
        err, EASGD_ERR_INPUT,
        "%s started %d separate one-rank jobs, not one job of %d ranks; launch with srun --mpi=pmix, or "
        "with the mpirun of the Open MPI that easgd was built with",
        by->name, size, size);
}

easgd_status launch_join(comm *world, error *err)
{
    const struct launcher *by = find_launcher();
    int size = by ? number_in(by->size, 1) : 0, provided;
    bool wired = getenv("PMIX_RANK") || getenv("PMI_RANK"); /* the ranks have a way to find each other */
    *world = comm_solo();
    if (size == 1 || (!by && !wired))
        return EASGD_OK;
    if (!wired)
        return refuse_separate_jobs(by, size, err);
    launch_prepare();
    skip_networks_on_one_host();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    return comm_adopt(MPI_COMM_WORLD, world, err) == EASGD_OK ? launch_check_joined(err) : err->status;
}

easgd_status launch_check_joined(error *err)
{
    const struct launcher *by = find_launcher();
    int joined, started = by ? number_in(by->size, 1) : 1;
    MPI_Comm_size(MPI_COMM_WORLD, &joined);
    return joined == 1 && started > 1 ? refuse_separate_jobs(by, started, err) : err->status;
}

/* PMIx takes its leave of the launcher in several small writes, which TCP holds back for 40 ms. Its socket is
 * among the first descriptors, and on any other kind the call fails harmlessly. */
static void send_without_delay(void)
{
    for (int descriptor = 3; descriptor < 64; descriptor++)
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static atomic_bool broken;
static void (*report_silence)(const char *message);

void launch_mark_broken(void) { atomic_store(&broken, true); }

bool launch_is_broken(void) { return atomic_load(&broken); }

void launch_on_silence(void (*report)(const char *message)) { report_silence = report; }

void launch_abort(int status)
{
    int started;
    fflush(NULL);
    MPI_Initialized(&started);
    if (started)
        MPI_Abort(MPI_COMM_WORLD, status);
    _Exit(status);
}

void launch_give_up(const char *message)
{
    if (report_silence)
        report_silence(message);
    launch_abort(EXIT_RANK_SILENT);
}

/* Rank 0 may still be writing a large model, and may need this rank's windows meanwhile. */
static void wait_to_be_ended(const comm *world)
{
    static const double PATIENCE = 600;
    for (double began = clock_seconds(); clock_seconds() - began < PATIENCE; clock_back_off(began))
        comm_progress(world);
    launch_give_up("rank 0 did not end the job");
}

void launch_leave(comm *world, int status)
{
    int started;
    if (launch_is_broken() && world->rank == 0)
        launch_abort(status);
    if (launch_is_broken())
        wait_to_be_ended(world);
    comm_barrier(world);
    comm_free(world);
    MPI_Initialized(&started);
    if (started) {
        send_without_delay();
        MPI_Finalize();
    }
}

const char *launch_mpi_version(char out[MPI_VERSION_TEXT_SIZE])
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    snprintf(out, MPI_VERSION_TEXT_SIZE, "%.*s", (int)strcspn(version, ",\n"), version);
    return out;
}
