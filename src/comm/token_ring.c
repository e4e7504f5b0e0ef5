/* Taking turns. A semaphore wakes only the next rank, which matters with many more ranks than cores. */
#include "comm/token_ring.h"

#include <errno.h>
#include <semaphore.h>

easgd_status baton_create(const comm *group, bool shared, baton *out, error *err)
{
    *out = (baton){.group = *group, .held = group->rank == 0};
    if (!shared || group->size == 1 ||
        window_create(group, (size_t)group->size * sizeof(sem_t), true, &out->signals, err) != EASGD_OK)
        return err->status;
    sem_init((sem_t *)out->signals.bytes + group->rank, 1, 0);
    comm_barrier(group);
    return EASGD_OK;
}

void baton_take(baton *turn)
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

void baton_pass(baton *turn)
{
    int next = (turn->group.rank + 1) % turn->group.size;
    turn->held = next == turn->group.rank;
    if (turn->signals.bytes)
        sem_post((sem_t *)turn->signals.bytes + next);
    else if (!turn->held)
        comm_send(&turn->group, next, "", 1);
}

void baton_free(baton *turn)
{
    if (turn->group.size > 0 && turn->group.rank == 0)
        baton_take(turn);
    window_free(&turn->signals);
    *turn = (baton){0};
}
