/* Numbering the hosts, and regrouping the ranks that are present. */
#include "engine/roster.h"

#include "base/memory.h"
#include <xxhash.h>

easgd_status roster_create(const comm *world, roster *out, error *err)
{
    size_t ranks = (size_t)world->size;
    *out = (roster){
        world->size, 0, allocate(ranks, sizeof(int32_t), err), allocate(ranks, sizeof(bool), err), *world,
        false,       0};
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    comm host = comm_split_host(world);
    int32_t first = world->rank;
    comm_broadcast(&host, 0, &first, sizeof first);
    comm_free(&host);
    comm_allgather(world, &first, sizeof first, out->host);
    for (int rank = 0; rank < world->size; rank++)
        out->host[rank] = out->host[rank] == rank ? out->hosts++ : out->host[out->host[rank]];
    out->placement = XXH32(out->host, ranks * sizeof *out->host, 0);
    return EASGD_OK;
}

void roster_free(roster *members)
{
    if (members->is_subset)
        comm_free(&members->present);
    free(members->host);
    free(members->absent);
}

void roster_share(const comm *world, roster *members)
{
    size_t bytes = (size_t)world->size * sizeof *members->absent;
    for (int rank = 1; world->rank == 0 && rank < world->size; rank++)
        if (!members->absent[rank])
            comm_send(world, rank, members->absent, bytes);
    if (world->rank != 0)
        comm_receive(world, 0, members->absent, bytes);
    if (members->is_subset)
        comm_free(&members->present);
    members->is_subset = roster_workers(members, -1) < world->size - 1;
    members->present = members->is_subset ? comm_without(world, members->absent) : *world;
}

int roster_workers(const roster *members, int host)
{
    int count = members->ranks == 1;
    for (int rank = 1; rank < members->ranks; rank++)
        count += !members->absent[rank] && (host < 0 || members->host[rank] == host);
    return count;
}

int roster_delegate(const roster *members, int host)
{
    for (int rank = 1; rank < members->ranks; rank++)
        if (!members->absent[rank] && members->host[rank] == host)
            return rank;
    return 0;
}
