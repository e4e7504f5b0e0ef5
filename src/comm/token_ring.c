/* Taking turns. A semaphore wakes only the next rank, which matters with many more ranks than cores. */
#include "comm/token_ring.h"

#include <errno.h>
#include <semaphore.h>

easgd_status token_ring_create(const comm *group, bool shared, token_ring *out, error *err)
{
    *out = (token_ring){.group = *group, .held = group->rank == 0};
    if (!shared || group->size == 1 ||
        mpi_window_create(group, (size_t)group->size * sizeof(sem_t), true, &out->signals, err) != EASGD_OK)
        return err->status;
    sem_init((sem_t *)out->signals.bytes + group->rank, 1, 0);
    comm_barrier(group);
    return EASGD_OK;
}

void token_ring_take(token_ring *turn)
{
    const comm *group = &turn->group;
    char token;
    if (!turn->held && turn->signals.bytes)
        while (sem_wait((sem_t *)turn->signals.bytes + group->rank) != 0 && errno == EINTR) {
        }
    else if (!turn->held)
        comm_receive(group, (group->rank + group->size - 1) % group->size, &token, 1);
    turn->held = true;
}

void token_ring_pass(token_ring *turn)
{
    int next = (turn->group.rank + 1) % turn->group.size;
    turn->held = next == turn->group.rank;
    if (turn->signals.bytes)
        sem_post((sem_t *)turn->signals.bytes + next);
    else if (!turn->held)
        comm_send(&turn->group, next, "", 1);
}

void token_ring_free(token_ring *turn)
{
    if (turn->group.size > 0 && turn->group.rank == 0)
        token_ring_take(turn);
    mpi_window_free(&turn->signals);
    *turn = (token_ring){0};
}
