/* Zeroed memory on rank 0 that the other ranks reach: directly on one host, or through one-sided MPI. */
#pragma once

#include "comm/host_memory.h"

typedef struct mpi_window {
    void *bytes;    /* 64-aligned where `direct`; otherwise set on rank 0 alone */
    bool direct;    /* every rank loads and stores */
    MPI_Win handle; /* MPI_WIN_NULL where `spare` holds the bytes */
    host_memory spare;
    comm world;
} mpi_window;

/* Collective, and agrees on err. `direct` needs all ranks on one host. */
easgd_status mpi_window_create(const comm *world, size_t size, bool direct, mpi_window *out, error *err);

/* Collective. A zeroed one is allowed. */
void mpi_window_free(mpi_window *memory);

/* Collective, and agrees on err. A window over memory that each rank has of its own. */
easgd_status mpi_window_expose(const comm *world, const host_memory *memory, MPI_Win *out, error *err);
