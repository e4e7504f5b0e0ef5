/* Groups of ranks and their collective calls. */
#include "comm/comm.h"

#include "base/memory.h"
#include "comm/wait.h"
#include <string.h>
#include <xxhash.h>

comm comm_solo(void) { return (comm){.handle = MPI_COMM_NULL, .rank = 0, .size = 1}; }

static comm described(MPI_Comm handle)
{
    comm group = {.handle = handle};
    MPI_Comm_rank(handle, &group.rank);
    MPI_Comm_size(handle, &group.size);
    if (group.size == 1)
        comm_free(&group);
    return group;
}

easgd_status comm_adopt(MPI_Comm handle, comm *out, error *err)
{
    int started = 0, ended = 0;
    MPI_Comm copy;
    *out = comm_solo();
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return fail(err, EASGD_ERR_MPI, "MPI is not running: call MPI_Init first");
    if (handle == MPI_COMM_NULL || MPI_Comm_dup(handle, &copy) != MPI_SUCCESS)
        return fail(err, EASGD_ERR_MPI, "the communicator cannot be used");
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    *out = described(copy);
    return EASGD_OK;
}

comm comm_split(const comm *world, int colour)
{
    if (is_solo(world))
        return comm_solo();
    MPI_Comm part;
    comm_barrier(world); /* the split itself spins while it waits */
    MPI_Comm_split(world->handle, colour, world->rank, &part);
    return described(part);
}

static int free_cached_host(MPI_Comm owner, int key, void *cached, void *unused)
{
    (void)owner, (void)key, (void)unused;
    MPI_Comm part = MPI_Comm_f2c((MPI_Fint)(intptr_t)cached);
    return MPI_Comm_free(&part);
}

/* A split takes several round trips over the network, so its result is kept with `world`, and copied. */
comm comm_split_host(const comm *world)
{
    static int key = MPI_KEYVAL_INVALID;
    if (is_solo(world))
        return comm_solo();
    if (key == MPI_KEYVAL_INVALID)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_cached_host, &key, NULL);
    void *cached;
    int found;
    MPI_Comm part, copy;
    MPI_Comm_get_attr(world->handle, key, &cached, &found);
    if (found) {
        part = MPI_Comm_f2c((MPI_Fint)(intptr_t)cached);
        comm_barrier(&(comm){.handle = part});
    } else {
        comm_barrier(world);
        MPI_Comm_split_type(world->handle, MPI_COMM_TYPE_SHARED, world->rank, MPI_INFO_NULL, &part);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): an attribute is a pointer
        MPI_Comm_set_attr(world->handle, key, (void *)(intptr_t)MPI_Comm_c2f(part));
    }
    MPI_Comm_dup(part, &copy);
    return described(copy);
}

comm comm_without(const comm *world, const bool *absent)
{
    MPI_Group group, fewer;
    MPI_Comm part;
    MPI_Comm_group(world->handle, &group);
    for (int rank = world->size - 1; rank >= 0; rank--) {
        if (!absent[rank])
            continue;
        MPI_Group_excl(group, 1, &rank, &fewer);
        MPI_Group_free(&group);
        group = fewer;
    }
    MPI_Comm_create_group(world->handle, group, TAG_REGROUP, &part);
    MPI_Group_free(&group);
    return described(part);
}

void comm_free(comm *group)
{
    if (group->size > 0 && !is_solo(group))
        MPI_Comm_free(&group->handle);
    *group = comm_solo();
}

easgd_status comm_agree(const comm *world, error *err)
{
    int32_t first = failed(err) ? world->rank : world->size;
    comm_reduce(world, REDUCE_MIN, ELEMENT_I32, &first, 1);
    if (first < world->size)
        comm_broadcast(world, first, err, sizeof *err);
    return err->status;
}

void comm_barrier_doing(const comm *world, void (*meanwhile)(void *context), void *context)
{
    if (is_solo(world))
        return;
    MPI_Request request;
    MPI_Ibarrier(world->handle, &request);
    wait_doing(&request, meanwhile, context);
}

void comm_barrier(const comm *world) { comm_barrier_doing(world, NULL, NULL); }

void comm_broadcast(const comm *world, int root, void *data, size_t bytes)
{
    for (size_t done = 0; !is_solo(world) && done < bytes; done += PIECE_BYTES) {
        MPI_Request request;
        MPI_Ibcast((char *)data + done, (int)MIN(bytes - done, PIECE_BYTES), MPI_BYTE, root, world->handle,
                   &request);
        wait_for(&request);
    }
}

void comm_reduce(const comm *world, reduction how, element_type type, void *values, size_t count)
{
    MPI_Op operations[] = {[REDUCE_SUM] = MPI_SUM, [REDUCE_MIN] = MPI_MIN, [REDUCE_MAX] = MPI_MAX};
    MPI_Datatype types[] = {[ELEMENT_F32] = MPI_FLOAT,
                            [ELEMENT_F64] = MPI_DOUBLE,
                            [ELEMENT_U8] = MPI_UINT8_T,
                            [ELEMENT_I32] = MPI_INT32_T,
                            [ELEMENT_I64] = MPI_INT64_T};
    size_t size = element_size(type), piece = PIECE_BYTES / size;
    for (size_t done = 0; !is_solo(world) && done < count; done += piece) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, (char *)values + done * size, (int)MIN(count - done, piece), types[type],
                       operations[how], world->handle, &request);
        wait_for(&request);
    }
}

bool comm_all_same(const comm *world, const void *data, size_t bytes)
{
    int64_t hash = (int64_t)(XXH3_64bits(data, bytes) >> 1), extremes[] = {hash, -hash};
    comm_reduce(world, REDUCE_MAX, ELEMENT_I64, extremes, COUNT_OF(extremes));
    return extremes[0] == -extremes[1];
}

void comm_allgather(const comm *world, const void *mine, size_t bytes, void *all)
{
    if (bytes == 0)
        return;
    memmove((char *)all + (size_t)world->rank * bytes, mine, bytes);
    if (is_solo(world) || bytes > PIECE_BYTES / (size_t)world->size) {
        for (int root = 0; root < world->size; root++)
            comm_broadcast(world, root, (char *)all + (size_t)root * bytes, bytes);
        return;
    }
    MPI_Request request;
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)bytes, MPI_BYTE, world->handle, &request);
    wait_for(&request);
}

easgd_status comm_broadcast_json(const comm *world, int root, json_t **value, error *err)
{
    if (is_solo(world))
        return err->status;
    bool sending = world->rank == root;
    char *text = sending && *value ? json_dumps(*value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (sending && *value && !text)
        fail(err, EASGD_ERR_INPUT, "a name or label is not UTF-8 text");
    size_t length = text ? strlen(text) : 0;
    comm_broadcast(world, root, &length, sizeof length);
    if (!sending) {
        json_decref(*value);
        *value = NULL;
        text = allocate(length, 1, err);
    }
    if (comm_agree(world, err) == EASGD_OK && length > 0) {
        comm_broadcast(world, root, text, length);
        if (!sending && !(*value = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)))
            fail(err, EASGD_ERR_MEMORY, "out of memory");
        comm_agree(world, err);
    }
    free(text);
    return err->status;
}

void comm_send(const comm *world, int to, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        MPI_Request request;
        MPI_Isend((const char *)data + done, (int)MIN(bytes - done, PIECE_BYTES), MPI_BYTE, to, TAG_TRANSFER,
                  world->handle, &request);
        wait_for(&request);
    }
}

void comm_receive(const comm *world, int from, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        MPI_Request request;
        MPI_Irecv((char *)data + done, (int)MIN(bytes - done, PIECE_BYTES), MPI_BYTE, from, TAG_TRANSFER,
                  world->handle, &request);
        wait_for(&request);
    }
}

void comm_progress(const comm *world)
{
    /* Open MPI looks at its sockets only on some calls, so one probe is too few. */
    for (int attempt = 0, found; !is_solo(world) && attempt < 16; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_TRANSFER, world->handle, &found, MPI_STATUS_IGNORE);
}
