/* MPI in a program that uses the library, which may have started MPI, or may know nothing of it. */
#pragma once

#include "comm/comm.h"

/* Whether MPI has been started and not yet ended. */
bool caller_world_is_running(void);

/* MPI_COMM_NULL if MPI is not running. */
MPI_Comm caller_world_from_fortran(int handle);

/* Collective. A private group of all the launcher's ranks, or of this process if there is none. If it has to
 * start MPI, it also ends it at an exit with status 0; any other status lets the launcher end the job. */
comm caller_world_join(error *err);

/* Ends every rank. */
_Noreturn void caller_world_abort(int status);
