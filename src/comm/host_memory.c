/* Memory shared on a host: an anonymous file of the first rank's, which the others open through /proc. */
#include "comm/host_memory.h"

#include "base/memory.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, ADVISE_COLLAPSE = 25 };

typedef struct address {
    long process;
    int descriptor;
    ino_t inode;
} address;

/* Maps a file at a multiple of HUGE_PAGE, by setting aside more addresses than it needs. */
static void *map_aligned(int descriptor, size_t size)
{
    size_t room = (size / HUGE_PAGE + 2) * HUGE_PAGE, page = (size_t)sysconf(_SC_PAGESIZE);
    char *reserved = mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return MAP_FAILED;
    size_t lead = -(uintptr_t)reserved % HUGE_PAGE, end = lead + (size + page - 1) / page * page;
    void *bytes = mmap(reserved + lead, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0);
    munmap(reserved, bytes == MAP_FAILED ? room : lead);
    munmap(reserved + end, room - end);
    return bytes;
}

/* Shuffled rows miss the TLB, but most systems give shared memory no huge pages unasked. From Linux 6.1, one
 * page in a range is enough to collapse it; before, the first call fails. The ranks take turns. */
static void take_huge_pages(const comm *host, char *bytes, size_t size)
{
    for (size_t page = (size_t)host->rank; page < size / HUGE_PAGE; page += (size_t)host->size) {
        (void)*(volatile char *)(bytes + page * HUGE_PAGE);
        if (madvise(bytes + page * HUGE_PAGE, HUGE_PAGE, ADVISE_COLLAPSE) != 0)
            break;
    }
}

/* Ranks in separate containers have separate process numbers, so the inode is checked before any write. */
static void *map_shared(address where, size_t size)
{
    char path[64];
    struct stat found;
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", where.process, where.descriptor);
    if (stat(path, &found) != 0 || found.st_ino != where.inode || (size_t)found.st_size != size)
        return MAP_FAILED;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return MAP_FAILED;
    void *bytes = map_aligned(descriptor, size);
    close(descriptor);
    return bytes;
}

/* Collective. MAP_FAILED on every rank unless it worked on all. */
static void *share(const comm *host, size_t size)
{
    address where = {.process = getpid(), .descriptor = -1};
    struct stat made;
    if (host->rank == 0 && (where.descriptor = memfd_create("easgd", MFD_CLOEXEC)) >= 0 &&
        ftruncate(where.descriptor, (off_t)size) == 0 && fstat(where.descriptor, &made) == 0)
        where.inode = made.st_ino;
    comm_broadcast(host, 0, &where, sizeof where);
    void *bytes = map_shared(where, size);
    if (bytes != MAP_FAILED)
        take_huge_pages(host, bytes, size);
    int32_t all_mapped = bytes != MAP_FAILED;
    comm_reduce(host, REDUCE_MIN, ELEMENT_I32, &all_mapped, 1);
    if (host->rank == 0 && where.descriptor >= 0)
        close(where.descriptor);
    if (!all_mapped && bytes != MAP_FAILED)
        munmap(bytes, size);
    return all_mapped ? bytes : MAP_FAILED;
}

easgd_status host_memory_create(const comm *host, size_t size, host_memory *out, error *err)
{
    size = MAX(size, 1);
    void *bytes = host->size > 1 ? share(host, size) : MAP_FAILED;
    *out = (host_memory){.shared = host->size == 1 || bytes != MAP_FAILED};
    if (bytes == MAP_FAILED)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        fail(err, EASGD_ERR_MEMORY, "out of memory: %zu MiB more are needed", size >> 20);
    } else {
        madvise(bytes, size, MADV_HUGEPAGE);
        out->bytes = bytes;
        out->size = size;
    }
    if (comm_agree(host, err) != EASGD_OK)
        host_memory_free(out);
    return err->status;
}

void host_memory_free(host_memory *memory)
{
    if (memory->bytes)
        munmap(memory->bytes, memory->size);
    *memory = (host_memory){0};
}
