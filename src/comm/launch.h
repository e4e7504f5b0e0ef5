/* Starting and ending MPI for the program. */
#pragma once

#include "comm/comm.h"
#include "comm/watchdog.h"

/* Before MPI_Init: lets Debian's Open MPI 4 make windows across hosts. Changes nothing for other builds, or
 * if the user or the site has chosen the one-sided components. */
void launch_prepare(void);

/* This process's rank as its launcher gave it, or 0; known without starting MPI. */
int launch_rank(void);

/* For a command that needs no other rank: launch_join will then give a solo world. Under a launcher the
 * process keeps its rank, so that one of the copies can do the work. */
void launch_decline_to_join(void);

/* The tasks of a step of srun in which a shell or a script runs this program as a job of its own;
 * otherwise 1. */
int launch_separate_tasks(void);

/* Joins the job. A process that no launcher started, that is the only rank, or that is a job of its own gets
 * a solo world and never starts MPI. Refuses a launcher that starts separate one-rank jobs. */
easgd_status launch_join(comm *world, error *err);

/* The same refusal, for a program that has started MPI itself. */
easgd_status launch_check_joined(error *err);

/* Collective, unless the job is broken: rank 0 then ends every rank, and the launcher exits with `status`. */
void launch_leave(comm *world, int status);

/* Some rank will never answer again, so no collective call may be made on the world from here on. */
void launch_mark_broken(void);
bool launch_is_broken(void);

/* Ends the whole job, from any rank. */
_Noreturn void launch_abort(int status);

/* Passes the message to the function that launch_on_silence set, if any, and aborts with EXIT_RANK_SILENT. */
_Noreturn void launch_give_up(const char *message);
void launch_on_silence(void (*report)(const char *message));

enum { MPI_VERSION_TEXT_SIZE = 64 };

/* Such as "Open MPI v4.1.4". Returns out. */
const char *launch_mpi_version(char out[MPI_VERSION_TEXT_SIZE]);
