/* Starting and ending MPI, with what each kind of launcher needs. */
#include "comm/launch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/mca_parameters.h"
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { BY_MPIRUN, BY_PMI, BY_SRUN };

/* What launchers tell their processes, the innermost first: the others may themselves run inside a Slurm
 * step. */
static const struct launcher {
    const char *name, *size, *rank;
} launchers[] = {
    [BY_MPIRUN] = {"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
    [BY_PMI] = {"the launcher", "PMI_SIZE", "PMI_RANK"},
    [BY_SRUN] = {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
};

static bool declined_to_join;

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

/* Whether the ranks have a way to find each other. */
static bool is_wired(void) { return getenv("PMIX_RANK") || getenv("PMI_RANK"); }

/* Whether a shell or a script in a task of srun started this program, and not srun itself. A shell that gives
 * its own process to its last command names that command in $_. */
static bool started_within_task(void)
{
    const char *named = getenv("_");
    const char *program = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    return number_in("SLURM_TASK_PID", getpid()) != getpid() ||
           (named && program && strcmp(named, program) == 0);
}

/* Whether this process is a job of its own within a step of srun: a command that was typed under --pty, or
 * one of a task farm. */
static bool is_own_job(void)
{
    if (find_launcher() != &launchers[BY_SRUN])
        return false;
    if (declined_to_join)
        return !is_wired() || started_within_task();
    bool typed = getenv("SLURM_PTY_PORT") && (isatty(STDIN_FILENO) || isatty(STDERR_FILENO));
    return started_within_task() && (typed || !is_wired());
}

int launch_rank(void)
{
    const struct launcher *by = find_launcher();
    return is_own_job() ? 0 : number_in(by ? by->rank : "PMIX_RANK", 0);
}

void launch_decline_to_join(void) { declined_to_join = true; }

int launch_separate_tasks(void)
{
    return is_own_job() && !declined_to_join ? number_in(launchers[BY_SRUN].size, 1) : 1;
}

void launch_prepare(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    /* Debian's config turns off pt2pt, the only component that makes windows over TCP. */
    if (strstr(version, "package: Debian OpenMPI") && mca_parameter_is_stock("osc"))
        setenv("OMPI_MCA_osc", "^ucx", 0);
}

/* Probing for network hardware takes most of start-up, and a job on one host needs none. */
static void skip_networks_on_one_host(void)
{
    int size = number_in("OMPI_COMM_WORLD_SIZE", 0);
    if (size == 0 || size != number_in("OMPI_COMM_WORLD_LOCAL_SIZE", -1) || !mca_parameter_is_stock("pml") ||
        !mca_parameter_is_stock("btl") || !mca_parameter_is_stock("mtl"))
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
        "with the mpirun of the MPI that easgd was built with",
        by->name, size, size);
}

easgd_status launch_join(comm *world, error *err)
{
    const struct launcher *by = find_launcher();
    int size = by ? number_in(by->size, 1) : 0, provided;
    *world = comm_solo();
    if (size == 1 || (!by && !is_wired()) || declined_to_join || is_own_job())
        return EASGD_OK;
    if (!is_wired())
        return refuse_separate_jobs(by, size, err);
    launch_prepare();
    skip_networks_on_one_host();
    watchdog dog;
    watchdog_start(&dog, "start", launch_rank(), size);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    comm_adopt(MPI_COMM_WORLD, world, err);
    watchdog_stop(&dog);
    return failed(err) ? err->status : launch_check_joined(err);
}

easgd_status launch_check_joined(error *err)
{
    const struct launcher *by = find_launcher();
    int joined, started = by && !is_own_job() ? number_in(by->size, 1) : 1;
    MPI_Comm_size(MPI_COMM_WORLD, &joined);
    return joined == 1 && started > 1 ? refuse_separate_jobs(by, started, err) : err->status;
}

/* PMIx takes its leave of the launcher in several small writes, which TCP holds back for 40 ms. Its socket is
 * the one, among the first descriptors, whose peer is the address at the end of "NAME;tcp4://ADDRESS:PORT".
 */
static void send_to_launcher_without_delay(void)
{
    const char *server = getenv("PMIX_SERVER_URI2"), *port = server ? strrchr(server, ':') : NULL;
    for (int descriptor = 3; port && descriptor < 64; descriptor++) {
        struct sockaddr_in peer = {0};
        if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohl(peer.sin_addr.s_addr) == INADDR_LOOPBACK &&
            ntohs(peer.sin_port) == strtol(port + 1, NULL, 10))
            setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
}

static atomic_bool broken;

void launch_mark_broken(void) { atomic_store(&broken, true); }

bool launch_is_broken(void) { return atomic_load(&broken); }

void launch_on_silence(void (*report)(const char *message)) { watchdog_set_reporter(report); }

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
    watchdog_report(message);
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
    int ranks = world->size;
    comm_barrier(world);
    comm_free(world);
    MPI_Initialized(&started);
    if (started) {
        watchdog dog;
        send_to_launcher_without_delay();
        watchdog_start(&dog, "finalize", launch_rank(), ranks);
        MPI_Finalize();
        watchdog_stop(&dog);
    }
}

const char *launch_mpi_version(char out[MPI_VERSION_TEXT_SIZE])
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    char number[32];
    if (sscanf(version, "MPICH Version: %31s", number) == 1)
        snprintf(out, MPI_VERSION_TEXT_SIZE, "MPICH %s", number);
    else
        snprintf(out, MPI_VERSION_TEXT_SIZE, "%.*s", (int)strcspn(version, ",\n"), version);
    return out;
}
