/* Memory shared on a host: an anonymous file of the first rank's, which the others open through /proc. */
#include "comm/host_memory.h"

#include "base/memory.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct address {
    long process;
    int descriptor;
    ino_t inode;
} address;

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
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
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

void host_memory_map_pages(void *start, size_t size, bool writing)
{
    enum { POPULATE_READ = 22, POPULATE_WRITE = 23 };
    size_t lead = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - lead, size + lead, writing ? POPULATE_WRITE : POPULATE_READ);
}
