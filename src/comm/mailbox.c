/* Sends that keep their own buffers. */
#include "comm/mailbox.h"

#include "base/memory.h"
#include "comm/launch.h"
#include "comm/wait.h"
#include <string.h>

struct outgoing_message {
    struct outgoing_message *next;
    MPI_Request request;
    char bytes[];
};

static void drop_sent(mailbox *box, bool wait)
{
    for (struct outgoing_message **place = &box->sending, *each; (each = *place);) {
        int done = 0;
        if (wait)
            wait_for(&each->request);
        MPI_Test(&each->request, &done, MPI_STATUS_IGNORE);
        if (done) {
            *place = each->next;
            free(each);
        } else {
            place = &each->next;
        }
    }
}

void mailbox_send(mailbox *box, int to, const void *message, error *err)
{
    drop_sent(box, false);
    struct outgoing_message *copy = allocate(1, sizeof *copy + box->bytes, err);
    if (!copy)
        return;
    memcpy(copy->bytes, message, box->bytes);
    MPI_Isend(copy->bytes, (int)box->bytes, MPI_BYTE, to, (int)box->topic, box->world->handle,
              &copy->request);
    copy->next = box->sending;
    box->sending = copy;
}

bool mailbox_fetch(mailbox *box, void *message)
{
    int found = 0;
    MPI_Status from;
    /* A probe looks first and then moves MPI on, so what has just come shows only to a second one. */
    for (int attempt = 0; !is_solo(box->world) && !found && attempt < 2; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, (int)box->topic, box->world->handle, &found, &from);
    if (found)
        MPI_Recv(message, (int)box->bytes, MPI_BYTE, from.MPI_SOURCE, (int)box->topic, box->world->handle,
                 MPI_STATUS_IGNORE);
    return found;
}

void mailbox_close(mailbox *box) { drop_sent(box, !launch_is_broken()); }
