/* The center of an asynchronous method: a striped window on rank 0. In lockstep, the workers take turns at
 * it. */
#include "base/memory.h"
#include "comm/token_ring.h"
#include "engine/centers/center.h"

/* A stall lasts this many of the usual gaps between a worker's exchanges, and over this part of the run. */
enum { STALL_GAPS = 8, HARMLESS_PART = 50 };

typedef struct parameter_server {
    center base;
    striped_window *window;
    token_ring turn; /* zeroed unless this is a worker in lockstep */
    int64_t start;   /* the run's position when the window was made */
    int workers;     /* that are present */
    int64_t seen;    /* the version that this worker left */
} parameter_server;

typedef struct stripe_visit {
    parameter_server *server;
    exchange_state *state;
    int64_t usual_gap; /* positions between this worker's exchanges */
    bool stale;
} stripe_visit;

/* A worker that stalled would drag the center back to where it was, and only a good part of a run mends that.
 * A stripe's version counts the positions that have been brought to it, so this is judged under the lock, and
 * no stall can come between the verdict and the change. The worker that exchanged last is never stale. */
static void update_unless_stale(void *context, const stripe *z)
{
    stripe_visit *visit = context;
    parameter_server *self = visit->server;
    const session_config *config = self->base.config;
    int64_t missed = *z->version - self->seen, left = config->total - self->start - *z->version;
    visit->stale |= !config->lockstep && !config->method->bears_staleness && missed > left / 2 &&
                    missed > config->total / HARMLESS_PART && missed / STALL_GAPS > visit->usual_gap;
    self->seen = *z->version += visit->state->samples;
    if (!visit->stale)
        config->method->update_stripe(visit->state, z);
}

static bool exchange(center *base, exchange_state *state, int64_t tau)
{
    parameter_server *self = (parameter_server *)base;
    int64_t round = base->config->batch * base->config->workers;
    stripe_visit visit = {self, state, MIN(tau, base->config->total / round + 1) * round, false};
    state->sharers = self->workers;
    if (base->config->lockstep)
        token_ring_take(&self->turn);
    if (state->share > 0)
        striped_window_change(self->window, update_unless_stale, &visit);
    if (base->config->lockstep)
        token_ring_pass(&self->turn);
    base->lock_taken_from = striped_window_last_victim(self->window);
    return !visit.stale;
}

static int64_t fetch(center *base, void *out)
{
    parameter_server *self = (parameter_server *)base;
    striped_window_read(self->window, out);
    base->lock_taken_from = striped_window_last_victim(self->window);
    return self->start + self->seen;
}

static void gather(center *base, const comm *present, exchange_state *state, void *out)
{
    (void)state;
    if (present->rank == 0)
        fetch(base, out);
}

static void reset(center *base, const roster *members, const void *x, int64_t position, error *err)
{
    (void)err;
    parameter_server *self = (parameter_server *)base;
    self->start = position;
    self->seen = 0;
    self->workers = roster_workers(members, -1);
    if (base->world->rank == 0)
        striped_window_write(self->window, x);
}

static void release(center *base)
{
    token_ring_free(&((parameter_server *)base)->turn);
    striped_window_free(((parameter_server *)base)->window);
}

static const center_operations operations = {exchange, fetch, gather, reset, release, .tend = NULL};

center *parameter_server_create(const comm *world, const comm *team, const session_config *config, error *err)
{
    parameter_server made = {{&operations, config, world, -1}, .start = 0},
                     *self = allocate(1, sizeof made, err);
    striped_config stripes = {config->type, config->size, 0, config->shared, world->rank};
    if ((made.window = striped_window_create(world, &stripes, err)) && config->lockstep &&
        world->rank >= rank_of_worker(world->size, 0))
        token_ring_create(team, config->shared, &made.turn, err);
    if (comm_agree(world, err) != EASGD_OK) {
        striped_window_free(made.window);
        free(self);
        return NULL;
    }
    *self = made;
    return &self->base;
}
