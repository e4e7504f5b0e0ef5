/* Short messages of one size between ranks, in order, where neither side has to wait. */
#pragma once

#include "comm/comm.h"

typedef enum mailbox_topic { MAIL_REPORTS = 1, MAIL_ORDERS, MAIL_LEASE_REQUESTS, MAIL_LEASES } mailbox_topic;

/* Start one with its first three members. */
typedef struct mailbox {
    const comm *world;
    mailbox_topic topic;
    size_t bytes;
    struct outgoing_message *sending; /* a list */
} mailbox;

/* Sends a copy, to another rank. */
void mailbox_send(mailbox *box, int to, const void *message, error *err);

/* False if nothing has come. */
bool mailbox_fetch(mailbox *box, void *message);

/* Waits for its messages to leave, unless the job is broken. A zeroed one is allowed. */
void mailbox_close(mailbox *box);
