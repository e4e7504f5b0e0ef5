/* Where the center lives, and how a worker's exchange reaches it. Every rank has one of these. */
#pragma once

#include "engine/config.h"
#include <stdlib.h>

typedef struct center center;

typedef struct center_operations {
    /* On a worker whose exchanges are `tau` steps apart. False if it has stalled for so long that it must
     * start again from the center. */
    bool (*exchange)(center *self, exchange_state *state, int64_t tau);

    /* On any rank, at any time; NULL for a center that has to be gathered. Returns the run's position when
     * this rank last exchanged. */
    int64_t (*fetch)(center *self, void *out);

    /* At a sync point, on every rank: gives rank 0 the center. `replica` is the worker's own idea of it. */
    void (*gather)(center *self, const void *replica, void *out);

    void (*release)(center *self); /* collective; optional */
} center_operations;

/* The first member of each kind's own struct. */
struct center {
    const center_operations *operations;
    const session_config *config;
    const comm *world;
};

/* In a window on rank 0. Collective, and agrees on err. `team` is the workers, and `start` rank 0's. */
center *parameter_server_create(const comm *world, const comm *team, const session_config *config,
                                const void *start, int64_t position, error *err);

/* Every worker has a copy. NULL after a failure. */
center *replicated_center_create(const comm *world, const session_config *config, error *err);

/* Collective. NULL is allowed. */
static inline void center_free(center *self)
{
    if (self && self->operations->release)
        self->operations->release(self);
    free(self);
}
