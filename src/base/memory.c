/* Checked allocation. */
#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

/* The system would grant more than it has, and kill the process when it is touched. */
static bool could_fit(size_t count, size_t size)
{
    return (double)count * (double)size < (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static void fail_for_memory(size_t count, size_t size, error *err)
{
    fail(err, EASGD_ERR_MEMORY, "out of memory: %.0f MiB more are needed",
         (double)count * (double)size / (1 << 20));
}

void *allocate_unzeroed(size_t count, size_t size, error *err)
{
    size_t bytes = MAX(count * size, 1);
    bool large = bytes >= HUGE_PAGE;
    void *block = NULL;
    if (((count | size) >> 12 && !could_fit(count, size)) ||
        posix_memalign(&block, large ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        fail_for_memory(count, size, err);
        return NULL;
    }
    if (large) /* fewer faults now, and fewer TLB misses on random rows later */
        madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

void *allocate(size_t count, size_t size, error *err)
{
    void *block = allocate_unzeroed(count, size, err);
    return block ? memset(block, 0, count * size) : NULL;
}

bool reserve(void *array_address, size_t *capacity, size_t needed, size_t size, error *err)
{
    if (needed <= *capacity)
        return true;
    size_t larger = MAX(needed, MAX(2 * *capacity, 8));
    void *array;
    memcpy(&array, array_address, sizeof array);
    array = could_fit(needed, size) ? realloc(array, MAX(larger * size, 1)) : NULL;
    if (!array) {
        fail_for_memory(larger, size, err);
        return false;
    }
    memcpy(array_address, &array, sizeof array);
    *capacity = larger;
    return true;
}
