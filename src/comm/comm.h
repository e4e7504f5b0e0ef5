/* A group of ranks, and what they do together. Every wait here sleeps rather than spins. */
#pragma once

#include "base/element.h"
#include "base/error.h"
#include <jansson.h>
#include <mpi.h>

typedef struct comm {
    MPI_Comm handle; /* MPI_COMM_NULL for a group of this process alone, which never calls MPI */
    int rank, size;
} comm;

comm comm_solo(void);

static inline bool is_solo(const comm *group) { return group->handle == MPI_COMM_NULL; }

/* Collective. A private copy of the user's communicator. */
easgd_status comm_adopt(MPI_Comm handle, comm *out, error *err);

/* Collective. The ranks that pass the same colour, in their order. */
comm comm_split(const comm *world, int colour);

/* Collective. The ranks on this rank's host. */
comm comm_split_host(const comm *world);

/* Collective among the ranks that are not `absent`, alone. Those, in their order. */
comm comm_without(const comm *world, const bool *absent);

void comm_free(comm *group);

/* Collective. If any rank has failed, every rank gets the failure of the lowest such rank. */
easgd_status comm_agree(const comm *world, error *err);

/* All collective. Sizes may pass 2^31. */
void comm_barrier(const comm *world);
void comm_barrier_doing(const comm *world, void (*meanwhile)(void *context), void *context);
void comm_broadcast(const comm *world, int root, void *data, size_t bytes);

typedef enum reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } reduction;

/* Collective. In place, with the result on every rank. */
void comm_reduce(const comm *world, reduction how, element_type type, void *values, size_t count);

/* Collective. Whether all ranks hold the same bytes, by their hashes. */
bool comm_all_same(const comm *world, const void *data, size_t bytes);

/* Collective. `all` receives size x bytes, in rank order, on every rank. */
void comm_allgather(const comm *world, const void *mine, size_t bytes, void *all);

/* Collective, and agrees on err. Replaces *value on the other ranks with a copy of the root's, or NULL. */
easgd_status comm_broadcast_json(const comm *world, int root, json_t **value, error *err);

/* Between two different ranks, which name the same size. */
void comm_send(const comm *world, int to, const void *data, size_t bytes);
void comm_receive(const comm *world, int from, void *data, size_t bytes);

/* Lets MPI serve other ranks' one-sided calls. Across hosts, a rank that owns a window must call it often. */
void comm_progress(const comm *world);
