/* The center in two levels. Workers exchange with a center in their host's shared memory, and the first of
 * them, the host's delegate, exchanges that with rank 0. */
#include "base/memory.h"
#include "comm/token_ring.h"
#include "engine/centers/center.h"
#include "engine/centers/tree_root.h"
#include "engine/stored.h"
#include "kernel/quantise.h"
#include <math.h>
#include <string.h>

/* A fragment is long enough to repay a message. Where the slots would take much memory, there are more
 * fragments than slots. */
enum { SHORTEST_FRAGMENT = 512 << 10, LONG_FRAGMENT = 4 << 20 };

/* The links are timed on about so many bytes in all. */
enum { PROBE_BYTES = 2 << 20, FEWEST_PROBE_BYTES = 64 << 10 };

typedef struct host_tree {
    center base;
    slot_window *slots;
    tree_root root;        /* on rank 0 */
    striped_window *local; /* this and the rest: on a worker */
    int host, host_workers;
    bool is_delegate;
    host_link link;
    token_ring turn; /* this and the next: in lockstep */
    int64_t period;  /* see host_link_fixed_period */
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
    bool lockstep = base->config->lockstep;
    if (lockstep)
        token_ring_take(&self->turn);
    if (state->share > 0 && self->host_workers > 1)
        striped_window_change(self->local, update_stripe, state);
    if (lockstep && self->is_delegate && state->number % self->period == 0)
        host_link_cycle(&self->link, state);
    if (lockstep)
        token_ring_pass(&self->turn);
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
        /* A flush at a sync point would make the result depend on where the clock put that. */
        if (base->config->lockstep && !state->was_last)
            host_link_await(&self->link, state);
        else
            host_link_flush(&self->link, state);
        state->was_last = false;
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
    link_route route = self->link.route;
    size_t bytes = base->config->bytes;
    if (base->world->rank == 0)
        tree_root_reset(&self->root, members, x);
    int64_t generation = self->root.generation;
    comm_broadcast(&members->present, 0, &generation, sizeof generation);
    self->host_workers = roster_workers(members, self->host);
    self->is_delegate = base->world->rank > 0 && roster_delegate(members, self->host) == base->world->rank;
    if (!self->is_delegate)
        return;
    self->period = base->config->lockstep ? host_link_fixed_period(base->config, members->hosts) : 0;
    route.base = route.base ? route.base : allocate_unzeroed(1, bytes, err);
    free(route.withheld);
    route.withheld = base->config->lockstep ? allocate(1, bytes, err) : NULL;
    self->link =
        (host_link){route, generation, .first_slot = link_first_slot(&route.layout, members, self->host)};
    self->is_delegate = route.base && (route.withheld || !base->config->lockstep);
    if (route.base)
        memcpy(route.base, x, bytes);
    striped_window_write(self->local, x);
}

static void save(center *base, const objective *problem, archive *part, error *err)
{
    host_tree *self = (host_tree *)base;
    void *h = self->is_delegate && base->config->lockstep ? allocate(1, base->config->bytes, err) : NULL;
    if (!h)
        return;
    striped_window_read(self->local, h);
    stored_put_vector(part, "host_center", problem, h, err);
    stored_put_vector(part, "link_base", problem, self->link.route.base, err);
    stored_put_vector(part, "link_withheld", problem, self->link.route.withheld, err);
    free(h);
}

static void restore(center *base, const objective *problem, archive *part, error *err)
{
    host_tree *self = (host_tree *)base;
    const link_route *route = &self->link.route;
    if (!base->config->lockstep)
        return;
    if (self->is_delegate && part && archive_has(part, "host_center")) {
        stored_get_vector(part, "host_center", problem, route->base, err);
        striped_window_write(self->local, route->base);
        stored_get_vector(part, "link_base", problem, route->base, err);
        stored_get_vector(part, "link_withheld", problem, route->withheld, err);
    }
    if (self->is_delegate)
        comm_send(base->world, 0, route->base, base->config->bytes);
    for (int k = 0; base->world->rank == 0 && k < self->root.host_count; k++)
        if (self->root.hosts[k].workers > 0)
            comm_receive(base->world, self->root.hosts[k].delegate, self->root.hosts[k].base,
                         base->config->bytes);
}

static void describe(const center *base, int host, double *row)
{
    tree_root_describe(&((const host_tree *)base)->root, host, row);
}

static void release(center *base)
{
    host_tree *self = (host_tree *)base;
    slots_free(self->slots);
    token_ring_free(&self->turn);
    striped_window_free(self->local);
    tree_root_free(&self->root);
    free(self->link.route.base);
    free(self->link.route.withheld);
}

static const center_operations operations = {exchange, fetch, gather,   reset, release,
                                             tend,     serve, describe, save,  restore};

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

static link_layout cut_fragments(const session_config *config)
{
    size_t wanted = MAX(MIN(config->bytes / SHORTEST_FRAGMENT, MOST_SLOTS), config->bytes / LONG_FRAGMENT);
    size_t length = striped_window_length(config->size, wanted);
    size_t fragments = (size_t)divide_up((int64_t)config->size, (int64_t)length);
    return (link_layout){fragments, length, MIN(fragments, MOST_SLOTS)};
}

center *host_tree_create(const comm *world, const comm *team, const roster *members,
                         const session_config *config, error *err)
{
    link_layout layout = cut_fragments(config);
    size_t slot_count = layout.slots * (world->rank == 0 ? SLOT_SETS * (size_t)members->hosts : 1);
    size_t slot_bytes = sizeof(link_heading) + quantised_bytes(config->type, layout.fragment_length, 32);
    host_tree made = {{&operations, config, world, -1}, .host = members->host[world->rank]};
    host_tree *self = allocate(1, sizeof made, err);
    made.slots = slots_create(world, slot_count, slot_bytes, err);
    if (!failed(err) && world->rank == 0) {
        made.root = (tree_root){config, made.slots, layout, members->hosts, .generation = 0};
        tree_root_start(&made.root, members, err);
    } else if (!failed(err)) {
        comm host = comm_split_host(team);
        striped_config stripes = {config->type, config->size, layout.fragment_length, true, world->rank};
        if ((made.local = striped_window_create(&host, &stripes, err)) && config->lockstep)
            token_ring_create(&host, true, &made.turn, err);
    }
    share_out_rows(world, members, config->host_share, &made.root, err);
    made.link.route = (link_route){config, made.slots, made.local, layout,
                                   .bandwidth = measure_bandwidth(world, members, config->bytes, err)};
    if (failed(err)) { /* the windows are left to MPI_Finalize, since not every rank may have them */
        tree_root_free(&made.root);
        free(self);
        return NULL;
    }
    *self = made;
    return &self->base;
}
