/* Waiting for MPI without burning a core, and the pieces that large transfers are cut into. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

enum { PIECE_BYTES = 1 << 28 };

enum { TAG_TRANSFER, TAG_REGROUP = 100 }; /* between them lie the topics of comm/mailbox.h */

bool has_completed(MPI_Request *request);

/* Gives up as base/silence.h says. The second calls `meanwhile` as it waits, unless that is NULL. */
void wait_for(MPI_Request *request);
void wait_doing(MPI_Request *request, void (*meanwhile)(void *context), void *context);
