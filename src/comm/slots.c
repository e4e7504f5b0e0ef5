/* To order the sequence number behind the data, MPI would need a flush, which waits for the network. So the
 * heading also carries a hash, and a message has come when that fits. */
#include "comm/slots.h"

#include "base/memory.h"
#include "comm/mpi_window.h"
#include "comm/wait.h"
#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

/* Open MPI sends up to 64 KiB over TCP without first asking the receiver, which would cost a round trip. */
enum { EAGER_BYTES = 60 << 10, MOST_PIECES = 256, LINE = 64 };

typedef struct slot_heading {
    uint64_t sequence, bytes, hash;
} slot_heading;

struct slot_window {
    comm world;
    MPI_Win handle;
    size_t stride;
    host_memory inbox, outbox;
    MPI_Request *requests; /* that may be unfinished */
    size_t request_count, request_capacity;
    uint64_t fetched;
};

slot_window *slots_create(const comm *world, size_t count, size_t bytes, error *err)
{
    comm alone = comm_solo();
    slot_window made = {*world, MPI_WIN_NULL, LINE + (bytes + LINE - 1) / LINE * LINE, .fetched = 0};
    slot_window *slots = allocate(1, sizeof made, err);
    if (host_memory_create(&alone, count * made.stride, &made.inbox, err) == EASGD_OK)
        host_memory_create(&alone, count * made.stride, &made.outbox, err);
    if (comm_agree(world, err) == EASGD_OK &&
        mpi_window_expose(world, &made.inbox, &made.handle, err) == EASGD_OK) {
        MPI_Win_lock_all(MPI_MODE_NOCHECK, made.handle);
        *slots = made;
        return slots;
    }
    host_memory_free(&made.inbox);
    host_memory_free(&made.outbox);
    free(slots);
    return NULL;
}

void slots_free(slot_window *slots)
{
    if (!slots)
        return;
    for (size_t i = 0; i < slots->request_count; i++)
        wait_for(&slots->requests[i]);
    comm_barrier(&slots->world); /* the next two spin while they wait */
    MPI_Win_unlock_all(slots->handle);
    MPI_Win_free(&slots->handle);
    host_memory_free(&slots->inbox);
    host_memory_free(&slots->outbox);
    free(slots->requests);
    free(slots);
}

void *slots_buffer(slot_window *slots, size_t buffer)
{
    return (char *)slots->outbox.bytes + buffer * slots->stride + LINE;
}

static void drop_finished_requests(slot_window *slots)
{
    size_t kept = 0;
    for (size_t i = 0; i < slots->request_count; i++) {
        int done = 0;
        MPI_Test(&slots->requests[i], &done, MPI_STATUS_IGNORE);
        if (!done)
            slots->requests[kept++] = slots->requests[i];
    }
    slots->request_count = kept;
}

void slots_put(slot_window *slots, size_t buffer, size_t bytes, int rank, size_t slot, uint64_t sequence)
{
    char *data = slots_buffer(slots, buffer);
    MPI_Aint place = (MPI_Aint)(slot * slots->stride);
    size_t piece = MIN(MAX(EAGER_BYTES, bytes / MOST_PIECES), PIECE_BYTES);
    *(slot_heading *)(data - LINE) =
        (slot_heading){sequence, bytes, XXH3_64bits_withSeed(data, bytes, sequence)};
    drop_finished_requests(slots);
    /* Without memory for its requests, the message is lost, as if the link were down. */
    if (!reserve(&slots->requests, &slots->request_capacity, slots->request_count + bytes / piece + 3,
                 sizeof(MPI_Request), &(error){0}))
        return;
    MPI_Request *request = slots->requests + slots->request_count;
    for (size_t done = 0; done < bytes; done += piece) {
        int length = (int)MIN(bytes - done, piece);
        MPI_Rput(data + done, length, MPI_BYTE, rank, place + (MPI_Aint)(LINE + done), length, MPI_BYTE,
                 slots->handle, request++);
    }
    MPI_Rput(data - LINE, sizeof(slot_heading), MPI_BYTE, rank, place, sizeof(slot_heading), MPI_BYTE,
             slots->handle, request++);
    /* Open MPI 4 holds short puts back, until there is a flush or a request that needs an answer. */
    MPI_Rget(&slots->fetched, 1, MPI_UINT64_T, rank, place + LINE / 2, 1, MPI_UINT64_T, slots->handle,
             request++);
    slots->request_count = (size_t)(request - slots->requests);
}

void slots_progress(slot_window *slots)
{
    comm_progress(&slots->world);
    MPI_Win_sync(slots->handle);
}

const void *slots_take(slot_window *slots, size_t slot, uint64_t sequence, size_t *bytes)
{
    const char *data = (char *)slots->inbox.bytes + slot * slots->stride + LINE;
    slot_heading heading;
    atomic_thread_fence(memory_order_acquire);
    memcpy(&heading, data - LINE, sizeof heading);
    *bytes = heading.bytes;
    bool whole = heading.sequence == sequence && heading.bytes <= slots->stride - LINE &&
                 heading.hash == XXH3_64bits_withSeed(data, heading.bytes, sequence);
    return whole ? data : NULL;
}
