/* The job's ranks: which host each is on, and which of them the run still counts on. The same on all of
 * those. */
#pragma once

#include "comm/comm.h"

typedef struct roster {
    int ranks, hosts;
    int32_t *host; /* of each rank; numbered in the order of their first ranks */
    bool *absent;  /* of each rank */
    comm present;  /* the others; the job's own group while nobody is absent */
    bool is_subset;
    uint32_t placement; /* a hash of `host` */
} roster;

/* Collective, and agrees on err. Free it after a failure too. */
easgd_status roster_create(const comm *world, roster *out, error *err);
void roster_free(roster *members);

/* Collective among the ranks that are present in rank 0's `absent`, which the others get. */
void roster_share(const comm *world, roster *members);

/* The workers that are present: on one host, or on all if that is negative. */
int roster_workers(const roster *members, int host);

/* The first of them on a host, by its rank, or 0 if there is none. */
int roster_delegate(const roster *members, int host);
