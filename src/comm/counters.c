/* Counters in a window: C atomics on one host, MPI_Fetch_and_op across hosts. */
#include "comm/counters.h"

#include "base/memory.h"
#include "comm/mpi_window.h"
#include <stdatomic.h>

struct counters {
    mpi_window memory;
    bool open; /* this rank holds a shared lock on the window */
};

easgd_status counters_create(const comm *world, size_t count, bool shared, counters **out, error *err)
{
    counters *all = allocate(1, sizeof *all, err);
    if (comm_agree(world, err) == EASGD_OK &&
        mpi_window_create(world, count * sizeof(int64_t), shared, &all->memory, err) == EASGD_OK &&
        !all->memory.direct) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, all->memory.handle);
        all->open = true;
    }
    if (failed(err))
        counters_free(all);
    *out = failed(err) ? NULL : all;
    return err->status;
}

static void add_range(counters *all, size_t first, size_t count, const int64_t *amounts, int64_t *before)
{
    if (all->memory.direct) {
        _Atomic int64_t *values = (_Atomic int64_t *)all->memory.bytes + first;
        for (size_t i = 0; i < count; i++)
            before[i] = amounts[i] ? atomic_fetch_add(&values[i], amounts[i]) : atomic_load(&values[i]);
        return;
    }
    for (size_t i = 0; i < count; i++)
        MPI_Fetch_and_op(&amounts[i], &before[i], MPI_INT64_T, 0, (MPI_Aint)((first + i) * sizeof(int64_t)),
                         MPI_SUM, all->memory.handle);
    MPI_Win_flush(0, all->memory.handle);
}

int64_t counters_add(counters *all, size_t index, int64_t amount)
{
    int64_t before;
    add_range(all, index, 1, &amount, &before);
    return before;
}

void counters_add_each(counters *all, size_t count, const int64_t *amounts, int64_t *before)
{
    add_range(all, 0, count, amounts, before);
}

void counters_store(counters *all, size_t first, size_t count, const int64_t *values)
{
    for (size_t i = 0; i < count; i++)
        atomic_store_explicit((_Atomic int64_t *)all->memory.bytes + first + i, values[i],
                              memory_order_release);
}

void counters_free(counters *all)
{
    if (!all)
        return;
    if (all->open)
        MPI_Win_unlock(0, all->memory.handle);
    mpi_window_free(&all->memory);
    free(all);
}
