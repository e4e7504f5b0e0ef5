/* Messages to rank 0. Sends are synchronous, so a complete gather proves that none is still on its way. */
#include "comm/mailbox.h"

#include "base/memory.h"
#include "comm/wait.h"
#include <string.h>

easgd_status mailbox_open(const comm *world, size_t bytes, mailbox *out, error *err)
{
    *out = (mailbox){world, (int)bytes, allocate(1, bytes, err), MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    return err->status;
}

bool mailbox_post(mailbox *box, const void *message)
{
    if (!has_completed(&box->sending))
        return false;
    memcpy(box->outgoing, message, (size_t)box->bytes);
    MPI_Issend(box->outgoing, box->bytes, MPI_BYTE, 0, TAG_MAIL, box->world->handle, &box->sending);
    return true;
}

bool mailbox_fetch(mailbox *box, void *message)
{
    int found = 0;
    MPI_Status from;
    if (!is_solo(box->world))
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_MAIL, box->world->handle, &found, &from);
    if (found)
        MPI_Recv(message, box->bytes, MPI_BYTE, from.MPI_SOURCE, TAG_MAIL, box->world->handle,
                 MPI_STATUS_IGNORE);
    return found;
}

void mailbox_gather(mailbox *box, const void *message, void *all)
{
    if (is_solo(box->world)) {
        memcpy(all, message, (size_t)box->bytes);
        return;
    }
    wait_for(&box->sending);
    memcpy(box->outgoing, message, (size_t)box->bytes);
    MPI_Igather(box->outgoing, box->bytes, MPI_BYTE, all, box->bytes, MPI_BYTE, 0, box->world->handle,
                &box->gathering);
    if (box->world->rank != 0)
        wait_for(&box->gathering);
}

bool mailbox_gathered(mailbox *box) { return has_completed(&box->gathering); }

void mailbox_close(mailbox *box)
{
    free(box->outgoing);
    *box = (mailbox){0};
}
