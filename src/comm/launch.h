/* Starting and ending MPI for the program. */
#pragma once

#include "comm/comm.h"

/* Before MPI_Init: lets Debian's Open MPI 4 make windows across hosts. Changes nothing for other builds, or
 * if the user has chosen the one-sided components. */
void launch_prepare(void);

/* This process's rank as its launcher gave it, or 0; known without starting MPI. */
int launch_rank(void);

/* Joins the job. A process that no launcher started, or that is the only rank, gets a solo world and never
 * starts MPI. Refuses a launcher that starts separate one-rank jobs. */
easgd_status launch_join(comm *world, error *err);

/* The same refusal, for a program that has started MPI itself. */
easgd_status launch_check_joined(error *err);

void launch_leave(comm *world);

enum { MPI_VERSION_TEXT_SIZE = 64 };

/* Such as "Open MPI v4.1.4". Returns out. */
const char *launch_mpi_version(char out[MPI_VERSION_TEXT_SIZE]);
