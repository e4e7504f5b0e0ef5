/* The center in two levels. Workers exchange with a center in their host's shared memory, and the first of
 * them, the host's delegate, exchanges that with rank 0. */
#include "base/memory.h"
#include "engine/centers/center.h"
#include "engine/centers/tree_root.h"
#include "kernel/quantise.h"
#include <math.h>
#include <string.h>

/* A fragment is long enough to repay a message. The links are timed on about so many bytes in all. */
enum { FRAGMENT_BYTES = 512 << 10, PROBE_BYTES = 2 << 20, FEWEST_PROBE_BYTES = 64 << 10 };

typedef struct host_tree {
    center base;
    slot_window *slots;
    tree_root root;        /* on rank 0 */
    striped_window *local; /* this and the rest: on a worker */
    int host, host_workers;
    bool is_delegate;
    host_link link;
} host_tree;

static void update_stripe(void *context, const stripe *h)
{
    exchange_state *state = context;
    method_easgd.update_stripe(state, h);
}

/* A worker that is alone on its host gains nothing from its center, and exchanges with it only to send. */
static bool exchange(center *base, exchange_state *state, int64_t tau)
{
    (void)tau;
    host_tree *self = (host_tree *)base;
    state->sharers = self->host_workers;
    if (state->share > 0 && self->host_workers > 1)
        striped_window_change(self->local, update_stripe, state);
    base->lock_taken_from = striped_window_last_victim(self->local);
    return true;
}

static void tend(center *base, exchange_state *state, optimizer *rule, worker_stats *stats)
{
    host_tree *self = (host_tree *)base;
    if (!self->is_delegate || !host_link_poll(&self->link, stats->timed_until))
        return;
    optimizer_flush(rule, state->x);
    state->sharers = self->host_workers;
    host_link_work(&self->link, state, stats, stats->timed_until);
}

static int64_t fetch(center *base, void *out)
{
    host_tree *self = (host_tree *)base;
    if (self->local)
        striped_window_read(self->local, out);
    else
        memcpy(out, self->root.z, base->config->bytes);
    return 0;
}

static double serve(center *base) { return tree_root_serve(&((host_tree *)base)->root); }

static void serve_at_sync_point(void *base) { serve(base); }

static void gather(center *base, const comm *present, exchange_state *state, void *out)
{
    host_tree *self = (host_tree *)base;
    if (self->is_delegate && state) {
        state->sharers = self->host_workers;
        host_link_flush(&self->link, state);
    }
    comm_barrier_doing(present, present->rank == 0 ? serve_at_sync_point : NULL, base);
    for (int k = 0; present->rank == 0 && k < self->root.host_count; k++)
        self->root.hosts[k].quiet = (silence){0};
    if (present->rank == 0)
        fetch(base, out);
}

static void reset(center *base, const roster *members, const void *x, int64_t position, error *err)
{
    (void)position;
    host_tree *self = (host_tree *)base;
    const host_link *old = &self->link;
    if (base->world->rank == 0)
        tree_root_reset(&self->root, members, x);
    int64_t generation = self->root.generation;
    comm_broadcast(&members->present, 0, &generation, sizeof generation);
    self->host_workers = roster_workers(members, self->host);
    self->is_delegate = base->world->rank > 0 && roster_delegate(members, self->host) == base->world->rank;
    if (!self->is_delegate)
        return;
    void *sent = old->base ? old->base : allocate_unzeroed(1, base->config->bytes, err);
    self->link = (host_link){old->config,     old->slots,     old->center, old->fragments,
                             old->first_slot, old->bandwidth, sent,        .generation = generation};
    self->is_delegate = sent != NULL;
    if (sent)
        memcpy(sent, x, base->config->bytes);
    striped_window_write(self->local, x);
}

static void describe(const center *base, int host, double *row)
{
    tree_root_describe(&((const host_tree *)base)->root, host, row);
}

static void release(center *base)
{
    host_tree *self = (host_tree *)base;
    slots_free(self->slots);
    striped_window_free(self->local);
    tree_root_free(&self->root);
    free(self->link.base);
}

static const center_operations operations = {exchange, fetch, gather, reset, release, tend, serve, describe};

/* On rank 0 and on `rank`: the seconds for which rank 0 waits when it asks for so many bytes. */
static double time_transfer(const comm *world, int rank, void *buffer, size_t bytes)
{
    double began = clock_seconds();
    if (world->rank == 0) {
        comm_send(world, rank, buffer, 1);
        comm_receive(world, rank, buffer, bytes);
    } else {
        comm_receive(world, 0, buffer, 1);
        comm_send(world, 0, buffer, bytes);
    }
    return clock_seconds() - began;
}

/* Collective. The bytes a second that a host can count on: those of the slowest link, or its share of rank
 * 0's. */
static double measure_bandwidth(const comm *world, const roster *members, size_t model_bytes, error *err)
{
    size_t bytes = MAX(MIN(PROBE_BYTES / (size_t)members->hosts, model_bytes), FEWEST_PROBE_BYTES);
    void *buffer = allocate(bytes, 1, err);
    double slowest = INFINITY, fastest = 0;
    bool ready = comm_agree(world, err) == EASGD_OK;
    for (int k = 1; ready && k < members->hosts; k++) {
        int rank = roster_delegate(members, k);
        if (world->rank != 0 && world->rank != rank)
            continue;
        time_transfer(world, rank, buffer, 1); /* the first message makes the connection */
        double latency = time_transfer(world, rank, buffer, 1);
        /* A message that MPI does not send eagerly costs a second round trip. */
        double seconds = fmax(time_transfer(world, rank, buffer, bytes) - 2 * latency, latency);
        slowest = fmin(slowest, (double)bytes / seconds);
        fastest = fmax(fastest, (double)bytes / seconds);
    }
    double share = members->hosts > 1 ? fmin(slowest, fastest / (members->hosts - 1)) : INFINITY;
    comm_broadcast(world, 0, &share, sizeof share);
    free(buffer);
    return share;
}

/* Collective. */
static void share_out_rows(const comm *world, const roster *members, double host_share, tree_root *root,
                           error *err)
{
    double *shares = allocate((size_t)members->hosts, sizeof *shares, err);
    if (comm_agree(world, err) == EASGD_OK) {
        shares[members->host[world->rank]] = host_share;
        comm_reduce(world, REDUCE_MAX, ELEMENT_F64, shares, (size_t)members->hosts);
    }
    for (int k = 0; !failed(err) && world->rank == 0 && k < members->hosts; k++)
        root->hosts[k].share = shares[k];
    free(shares);
}

center *host_tree_create(const comm *world, const comm *team, const roster *members,
                         const session_config *config, error *err)
{
    size_t length =
        striped_window_length(config->size, MIN(MAX(config->bytes / FRAGMENT_BYTES, 1), MOST_FRAGMENTS));
    size_t fragments = (size_t)divide_up((int64_t)config->size, (int64_t)length);
    size_t slot_count = fragments * (world->rank == 0 ? (size_t)members->hosts : 1);
    host_tree made = {{&operations, config, world, -1}, .host = members->host[world->rank]};
    host_tree *self = allocate(1, sizeof made, err);
    made.slots = slots_create(world, slot_count,
                              sizeof(link_heading) + quantised_bytes(config->type, length, 32), err);
    if (!failed(err) && world->rank == 0) {
        made.root = (tree_root){config, made.slots, fragments, length, members->hosts, .generation = 0};
        tree_root_start(&made.root, members, err);
    } else if (!failed(err)) {
        comm host = comm_split_host(team);
        striped_config stripes = {config->type, config->size, length, true, world->rank};
        made.local = striped_window_create(&host, &stripes, err);
    }
    share_out_rows(world, members, config->host_share, &made.root, err);
    made.link = (host_link){config,
                            made.slots,
                            made.local,
                            fragments,
                            (size_t)made.host * fragments,
                            .bandwidth = measure_bandwidth(world, members, config->bytes, err)};
    if (failed(err)) { /* the windows are left to MPI_Finalize, since not every rank may have them */
        tree_root_free(&made.root);
        free(self);
        return NULL;
    }
    *self = made;
    return &self->base;
}
