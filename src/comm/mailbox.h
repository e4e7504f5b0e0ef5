/* Messages of one size from the other ranks to rank 0, where neither side has to wait. */
#pragma once

#include "comm/comm.h"

typedef struct mailbox {
    const comm *world;
    int bytes;
    void *outgoing;
    MPI_Request sending, gathering;
} mailbox;

easgd_status mailbox_open(const comm *world, size_t bytes, mailbox *out, error *err);

/* Sends a copy; or returns false, if rank 0 has not fetched this rank's last message yet. */
bool mailbox_post(mailbox *box, const void *message);

/* On rank 0. False if nothing has come. */
bool mailbox_fetch(mailbox *box, void *message);

/* Collective: one message of every rank, into rank 0's `all`. The others wait here until their posted
 * messages are fetched. Rank 0 returns at once, and must keep fetching until mailbox_gathered. */
void mailbox_gather(mailbox *box, const void *message, void *all);
bool mailbox_gathered(mailbox *box);

/* A zeroed one is allowed. */
void mailbox_close(mailbox *box);
