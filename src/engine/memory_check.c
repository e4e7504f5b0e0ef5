/* Counting the copies of the parameters that a session will make. Each rank has the caller's x already. */
#include "engine/memory_check.h"

#include "base/memory.h"
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static const double MEBIBYTE = 1 << 20;

/* The model, the rollback point, and the center where the method keeps it on rank 0. */
static int coordinator_copies(const session_config *config, bool rolls_back)
{
    return 1 + rolls_back + (config->method->update_stripe != NULL);
}

/* Its parameters, the method's vectors and sum, its optimizer's state, and a gradient held for clipping. */
static int worker_copies(const session_config *config, error *err)
{
    optimizer *sample = NULL;
    size_t state = 0;
    if (optimizer_create(&config->optimizer, config->type, 1, &sample, err) == EASGD_OK)
        optimizer_state(sample, &state);
    optimizer_free(sample);
    const method *how = config->method;
    return 1 + (int)how->vectors + (how->synchronise != NULL) + (int)state + (config->optimizer.clip > 0) +
           config->optimizer.by_matrices;
}

/* Collective. A host with workers has a center and what rank 0 knows of it, and rank 0 has the latter too.
 * The messages are left out, since their bits are not yet known. */
static int tree_copies(const comm *world, const comm *host, bool lockstep)
{
    bool last_worker = world->rank > 0 && host->rank == host->size - 1;
    int64_t hosts = last_worker;
    comm_reduce(world, REDUCE_SUM, ELEMENT_I64, &hosts, 1);
    return world->rank == 0 ? (int)hosts : (2 + lockstep) * last_worker;
}

/* The bytes of addresses that this process has taken. */
static double mapped_bytes(void)
{
    char pages[32] = "";
    FILE *stream = fopen("/proc/self/statm", "re");
    bool known = stream && fgets(pages, sizeof pages, stream);
    if (stream)
        fclose(stream);
    return known ? strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

easgd_status memory_check(const comm *world, const session_config *config, bool rolls_back, bool has_file,
                          error *err)
{
    int own = has_file; /* a vector in the order of files, while it is written */
    if (world->rank == 0)
        own += coordinator_copies(config, rolls_back);
    if (world->rank >= rank_of_worker(world->size, 0) && !failed(err))
        own += worker_copies(config, err);
    comm host = comm_split_host(world);
    if (config->tree)
        own += tree_copies(world, &host, config->lockstep);
    int64_t copies = own;
    comm_reduce(&host, REDUCE_SUM, ELEMENT_I64, &copies, 1);
    size_t available = available_memory();
    double each = (double)config->bytes, room = (double)available;
    /* Where a limit on each process's addresses is what binds, the other ranks take nothing from it. */
    struct rlimit addresses;
    bool alone = getrlimit(RLIMIT_AS, &addresses) == 0 && available == addresses.rlim_cur / 2;
    if (alone)
        room = (double)addresses.rlim_cur - mapped_bytes();
    char name[64] = "";
    gethostname(name, sizeof name - 1);
    if (alone && own * each > room)
        fail(err, EASGD_ERR_MEMORY,
             "out of memory: rank %d needs %.0f MiB for %d copies of the model, and ulimit -v leaves it %.0f "
             "MiB",
             world->rank, own * each / MEBIBYTE, own, room / MEBIBYTE);
    else if (!alone && (double)copies * each > room)
        fail(err, EASGD_ERR_MEMORY,
             "out of memory: %s has %.0f MiB left, and its %d rank%s would need %.0f MiB for %lld copies of "
             "the "
             "model; use fewer ranks on a host, or a smaller model",
             name, room / MEBIBYTE, host.size, host.size == 1 ? "" : "s", (double)copies * each / MEBIBYTE,
             (long long)copies);
    comm_free(&host);
    return comm_agree(world, err);
}
