/* Memory that the ranks of one host share, and that does not count against /dev/shm. */
#pragma once

#include "comm/comm.h"

typedef struct host_memory {
    void *bytes; /* zeroed and page-aligned */
    size_t size;
    bool shared; /* the same on all ranks; if false, the system refused and each rank has its own copy */
} host_memory;

/* Collective over ranks of one host, and agrees on err. A comm_barrier makes writes visible. */
easgd_status host_memory_create(const comm *host, size_t size, host_memory *out, error *err);

/* Not collective. A zeroed one is allowed. */
void host_memory_free(host_memory *memory);

/* Maps pages in one call, which is several times quicker than a fault for each. Old kernels refuse,
 * harmlessly. */
void host_memory_map_pages(void *start, size_t size, bool writing);
