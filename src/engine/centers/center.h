/* Where the center lives, and how a worker's exchange reaches it. Every rank has one of these. */
#pragma once

#include "engine/config.h"
#include "engine/roster.h"
#include "engine/worker_stats.h"
#include <stdlib.h>

typedef struct center center;

typedef struct center_operations {
    /* On a worker whose exchanges are `tau` steps apart. False if it has stalled for so long that it must
     * start again from the center. */
    bool (*exchange)(center *self, exchange_state *state, int64_t tau);

    /* On any rank, at any time; NULL for a center that has to be gathered. Returns the run's position when
     * this rank last exchanged. */
    int64_t (*fetch)(center *self, void *out);

    /* Collective among the ranks present: gives rank 0 the center. `state` is NULL unless the rank has a
     * worker that has taken part. */
    void (*gather)(center *self, const comm *present, exchange_state *state, void *out);

    /* Likewise; optional. The center becomes x, which all of them have, at this position of the run. It is
     * ready after their next collective call. */
    void (*reset)(center *self, const roster *members, const void *x, int64_t position, error *err);

    void (*release)(center *self); /* collective; optional */

    /* For a center with links that need work between exchanges, and otherwise NULL. `tend` is for a worker
     * between its steps. `serve` is for rank 0, and returns the seconds by which the quietest link is
     * overdue. `describe` fills the columns of a host's link in a row of /workers. */
    void (*tend)(center *self, exchange_state *state, optimizer *rule, worker_stats *stats);
    double (*serve)(center *self);
    void (*describe)(const center *self, int host, double *row);

    /* Optional, for what an exact resume needs beside the center itself. `save` adds to a worker's part of a
     * checkpoint. `restore` is collective; `part` is NULL on a rank that has none to go on from. */
    void (*save)(center *self, const objective *problem, archive *part, error *err);
    void (*restore)(center *self, const objective *problem, archive *part, error *err);
} center_operations;

/* The first member of each kind's own struct. */
struct center {
    const center_operations *operations;
    const session_config *config;
    const comm *world;
    int lock_taken_from; /* the last rank whose lock this one took over, or -1 */
};

/* In a window on rank 0; or there and on each host. Collective, and they agree on err. `team` is the workers.
 */
center *parameter_server_create(const comm *world, const comm *team, const session_config *config,
                                error *err);
center *host_tree_create(const comm *world, const comm *team, const roster *members,
                         const session_config *config, error *err);

/* Every worker has a copy. NULL after a failure. */
center *replicated_center_create(const comm *world, const session_config *config, error *err);

/* Collective. NULL is allowed. */
static inline void center_free(center *self)
{
    if (self && self->operations->release)
        self->operations->release(self);
    free(self);
}
