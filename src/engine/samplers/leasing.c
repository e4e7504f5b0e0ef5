/* The sampler of free workers on several hosts. Each asks rank 0 for its next lease of positions while it
 * still works on the last, so that no step waits for the network. */
#include "base/memory.h"
#include "base/silence.h"
#include "base/stop.h"
#include "comm/mailbox.h"
#include "engine/samplers/free_phase.h"
#include <math.h>

/* Seconds: between check-ins, and between signs of life to rank 0. */
static const double CHECK_IN_GAP = 1e-3, STATUS_GAP = 0.2;

/* A lease lasts so many round trips. It also lasts so many seconds, and so many for each worker, which bounds
 * the requests that rank 0 has to answer. */
static const double ROUND_TRIPS_A_LEASE = 2, SHORTEST_LEASE = 0.03, LEASE_FOR_EACH_WORKER = 1e-3;

typedef struct lease_request {
    int64_t phase, worker;
    int64_t steps;    /* wanted; 0 if this is only a sign of life */
    int64_t received; /* leases, in this phase */
    int64_t exchanges;
    bool halts;
    held_work held;
} lease_request;

typedef struct lease_grant {
    int64_t phase;
    span work; /* empty if the phase has no more */
    int64_t done, exchanges;
    bool halts;
} lease_grant;

/* What rank 0 knows of a worker in this phase. */
typedef struct lease_holder {
    lease_request latest;
    int64_t granted;
    span last_grant;
} lease_holder;

typedef struct leasing {
    sampler base;
    mailbox requests, grants;
    int worker;

    free_phase now; /* on rank 0, `done` is up to date */
    bool halted;
    int64_t exchanges; /* by all workers; on a worker, as it last heard */

    int64_t received, own_exchanges;
    double asked_at, told_at; /* readings of the clock; the first is 0 unless it awaits a lease */
    bool exhausted;
    duration round_trip;

    lease_holder *holders; /* on rank 0 */
    int64_t assigned;
} leasing;

static void start_phase(sampler *base, const phase *plan, const progress *at)
{
    leasing *self = (leasing *)base;
    self->now = free_phase_start(plan, at);
    self->halted = self->exhausted = false;
    self->received = 0;
    self->asked_at = self->told_at = 0; /* rank 0 is to hear at once what it holds from the last phase */
}

static void take_grants(leasing *self, worker_stats *stats, error *err)
{
    for (lease_grant grant; mailbox_fetch(&self->grants, &grant);) {
        if (grant.phase != self->now.plan.number)
            continue;
        self->halted |= grant.halts;
        if (grant.halts)
            continue;
        duration_add(&self->round_trip, stats->timed_until - self->asked_at);
        work_queue_add(&self->base.queue, grant.work, err);
        stats->counts.others_exchanges +=
            (double)MAX(grant.exchanges - self->exchanges - (stats->exchanges - self->own_exchanges), 0);
        self->exchanges = grant.exchanges;
        self->own_exchanges = stats->exchanges;
        self->exhausted = grant.work.count == 0;
        self->now.done = grant.done;
        self->asked_at = 0;
        self->received++;
    }
}

/* A worker holds at most two leases, and each costs a round trip. So short leases leave the links time for
 * their exchanges, however short the run is, even if the workers then wait for the network. */
static int64_t cut_for_links(const leasing *self, const worker_stats *stats, int64_t steps)
{
    const session_config *config = self->base.config;
    bool links_keep_up = self->round_trip.seconds > 0 && 4 * stats->step.seconds > self->round_trip.seconds &&
                         stats->step.seconds > CHECK_IN_GAP;
    return links_keep_up ? steps : MIN(steps, config->steps_each / (2 * config->fewest_link_exchanges) + 1);
}

static void ask_if_short(leasing *self, const worker_stats *stats, error *err)
{
    const session_config *config = self->base.config;
    double seconds = fmax(ROUND_TRIPS_A_LEASE * self->round_trip.seconds,
                          fmax(SHORTEST_LEASE, LEASE_FOR_EACH_WORKER * config->workers));
    double estimated_steps =
        config->row_cost > 0 ? seconds / (1e-9 * config->row_cost * (double)config->batch) : 2;
    int64_t steps =
        stats->step.seconds > 0 ? steps_lasting(stats, seconds) + 1 : (int64_t)estimated_steps + 1;
    steps = cut_for_links(self, stats, steps);
    bool is_short =
        sampler_is_short(&self->base) || work_queue_left(&self->base.queue) < steps * config->batch;
    bool asks = is_short && self->asked_at == 0 && !self->exhausted, halts = failed(err) || stop_requested();
    if (self->halted || (!asks && !halts && stats->timed_until - self->told_at < STATUS_GAP))
        return;
    lease_request request = {self->now.plan.number,
                             self->worker,
                             asks ? steps : 0,
                             self->received,
                             stats->exchanges,
                             halts,
                             held_work_of(&self->base, stats)};
    mailbox_send(&self->requests, 0, &request, err);
    self->told_at = stats->timed_until;
    self->asked_at = asks ? stats->timed_until : self->asked_at;
}

/* Returns whether the phase goes on. A worker that calls a halt waits for rank 0's, behind any lease on its
 * way. */
static bool check_in(leasing *self, worker_stats *stats, assignment *out, error *err)
{
    silence quiet = {0};
    free_phase_time_steps(&self->now, stats);
    for (double began = stats->timed_until;; clock_back_off(began)) {
        take_grants(self, stats, err);
        ask_if_short(self, stats, err);
        stats_count_time(stats, &stats->counts.exchange_seconds);
        if (self->halted || (!failed(err) && (self->base.queue.count > 0 || self->exhausted)))
            break;
        silence_check(&quiet, 0, "rank 0");
    }
    free_phase_checked_in(&self->now, self->base.config, stats,
                          cut_for_links(self, stats, steps_lasting(stats, CHECK_IN_GAP)), out);
    out->last = self->base.queue.count == 0 && self->exhausted;
    return !self->halted && self->base.queue.count > 0;
}

static bool next(sampler *base, worker_stats *stats, assignment *out, error *err)
{
    leasing *self = (leasing *)base;
    *out = (assignment){0};
    if (check_in_is_due(&self->now, base, stats, err) && !check_in(self, stats, out, err))
        return false;
    free_phase_assign(&self->now, base, stats, out);
    return true;
}

static phase_plan plan(sampler *base, const finished_phase *last, const trace_timer *timer, progress *at)
{
    leasing *self = (leasing *)base;
    if (last->plan.limit > 0)
        at->assigned = self->assigned;
    phase_plan out = free_phase_plan(base->config, &last->plan, timer, at);
    start_phase(base, &out.next, at);
    self->assigned = at->assigned;
    for (int w = 0; w < base->config->workers; w++)
        self->holders[w] = (lease_holder){.latest.exchanges = self->holders[w].latest.exchanges};
    return out;
}

static void halt(sampler *base, error *err)
{
    leasing *self = (leasing *)base;
    for (int w = 0; !self->halted && w < base->config->workers; w++)
        mailbox_send(&self->grants, w + 1, &(lease_grant){self->now.plan.number, .halts = true}, err);
    self->halted = true;
}

static void answer(leasing *self, const lease_request *request, error *err)
{
    const session_config *config = self->base.config;
    lease_holder *holder = &self->holders[request->worker];
    self->now.done += request->held.samples - holder->latest.held.samples;
    self->exchanges += request->exchanges - holder->latest.exchanges;
    holder->latest = *request;
    if (request->halts || self->now.done >= self->now.plan.limit)
        halt(&self->base, err);
    if (self->halted || request->steps == 0)
        return;
    int64_t left = MAX(assignment_limit(config, &self->now.plan) - self->assigned, 0);
    holder->last_grant =
        (span){self->assigned, MIN(share_of_rest(config, request->steps, request->steps / 2, left), left), 0};
    holder->granted++;
    self->assigned += holder->last_grant.count;
    lease_grant grant = {request->phase, holder->last_grant, self->now.done, self->exchanges, false};
    mailbox_send(&self->grants, (int)request->worker + 1, &grant, err);
}

static int64_t count_done(sampler *base, error *err)
{
    leasing *self = (leasing *)base;
    for (lease_request request; mailbox_fetch(&self->requests, &request);)
        if (request.phase == self->now.plan.number)
            answer(self, &request, err);
    return self->now.done;
}

static held_work held_by(sampler *base, int worker)
{
    const lease_holder *holder = &((leasing *)base)->holders[worker];
    held_work held = holder->latest.held;
    if (holder->latest.received < holder->granted)
        held.spans[HELD_SPANS - 1] = holder->last_grant;
    return held;
}

static void release(sampler *base)
{
    leasing *self = (leasing *)base;
    for (lease_grant late; mailbox_fetch(&self->grants, &late);) {
    }
    for (lease_request late; mailbox_fetch(&self->requests, &late);) {
    }
    mailbox_close(&self->requests);
    mailbox_close(&self->grants);
    free(self->holders);
}

static const sampler_operations operations = {start_phase, next,    .plan = plan, count_done,
                                              halt,        held_by, release};

sampler *leasing_sampler_create(const comm *world, const session_config *config, int worker, error *err)
{
    lease_holder *holders = allocate(world->rank == 0 ? (size_t)config->workers : 0, sizeof *holders, err);
    leasing *self = holders ? allocate(1, sizeof *self, err) : NULL;
    if (!self) {
        free(holders);
        return NULL;
    }
    *self = (leasing){{&operations, config, {0}},
                      {world, MAIL_LEASE_REQUESTS, sizeof(lease_request), NULL},
                      {world, MAIL_LEASES, sizeof(lease_grant), NULL},
                      worker,
                      .holders = holders};
    return &self->base;
}
