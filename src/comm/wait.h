/* Waiting for MPI without burning a core, and the pieces that large transfers are cut into. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

enum { PIECE_BYTES = 1 << 28 };

enum { TAG_TRANSFER, TAG_MAIL };

bool has_completed(MPI_Request *request);
void wait_for(MPI_Request *request);
