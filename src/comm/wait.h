/* Waiting for MPI without burning a core, and the pieces that large transfers are cut into. */
#pragma once

#include "comm/comm.h"

enum { PIECE_BYTES = 1 << 28 };

enum { TAG_TRANSFER, TAG_MAIL };

bool has_completed(MPI_Request *request);
void wait_for(MPI_Request *request);

static inline bool is_solo(const comm *group) { return group->handle == MPI_COMM_NULL; }
