/* A worker's step, and the books that it keeps. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include <math.h>
#include <string.h>

/* A loss this many times those of the first steps will not come back. */
static const double RUNAWAY_FACTOR = 1e12;
enum { EARLY_STEPS = 8 };

easgd_status worker_create(run *r, error *err)
{
    const objective *goal = r->goal;
    const method *how = r->plan.method;
    size_t size = element_size(goal->type);
    worker *w = r->worker = allocate(1, sizeof *w, err);
    if (w) {
        *w =
            (worker){.run = r, .number = r->team.rank, .tau = MAX(r->plan.tau, 1), .held.dealt = r->at.dealt};
        w->side = (party){.run = r,
                          .x = allocate(goal->size, size, err),
                          .anchor = allocate(how->vectors > 0 ? goal->size : 0, size, err),
                          .velocity = allocate(how->vectors > 1 ? goal->size : 0, size, err),
                          .sum = allocate(how->synchronous ? goal->size + 1 : 0, size, err),
                          .news.start = r->at.samples};
        w->start_seconds = r->at.seconds;
        w->cools = r->s.has.max_time && !r->s.deterministic && r->s.command != FOR_SOLVE && !r->s.given.lr &&
                   !run_files_given(r->job->files, "lr");
        optimizer_config rule = optimizer_resolve(&r->s, err);
        optimizer_create(&rule, goal->type, goal->size, &w->rule, err);
    }
    if (comm_agree(&r->team, err) != EASGD_OK)
        return err->status;
    memcpy(w->side.x, r->center, vector_bytes(r));
    memcpy(w->side.anchor, r->center, how->vectors > 0 ? vector_bytes(r) : 0);
    return r->plan.lockstep && r->window ? token_ring_create(&r->team, r->plan.shared, &w->turn, err)
                                         : EASGD_OK;
}

void worker_free(worker *w)
{
    if (!w)
        return;
    token_ring_free(&w->turn);
    optimizer_free(w->rule);
    free(w->held.spans);
    free(w->side.x);
    free(w->side.anchor);
    free(w->side.velocity);
    free(w->side.sum);
    free(w);
}

double worker_clock(worker *w)
{
    double now = clock_seconds();
    w->tally[TALLY_COMPUTE_SECONDS] += now - w->timed_until;
    return w->timed_until = now;
}

static void exchange(worker *w, double weight)
{
    const plan *p = &w->run->plan;
    bool takes_turns = p->lockstep && !p->method->synchronous;
    double began = worker_clock(w);
    optimizer_flush(w->rule, w->side.x);
    w->side.weight = weight;
    w->side.news.brought = (int64_t)w->tally[TALLY_UNSHARED];
    w->side.news.usual_gap = MIN(w->tau, p->total / p->batch / p->workers + 1) * p->batch * p->workers;
    w->side.distance = 0;
    if (takes_turns)
        token_ring_take(&w->turn);
    if (weight > 0 || p->method->synchronous)
        p->method->exchange(&w->side);
    if (takes_turns)
        token_ring_pass(&w->turn);
    if (weight > 0 && !w->side.behind) {
        w->tally[TALLY_DISTANCE] = sqrt(w->side.distance);
        w->tally[TALLY_EXCHANGES]++;
        w->tally[TALLY_OTHERS_EXCHANGES] += takes_turns ? p->workers - 1 : 0;
    }
    if (!w->side.behind)
        w->tally[TALLY_UNSHARED] = 0;
    w->timed_until = clock_seconds();
    w->exchange_seconds = w->timed_until - began;
    w->tally[TALLY_EXCHANGE_SECONDS] += w->exchange_seconds;
}

/* What a stale worker did since its last exchange is discarded, and counted. It keeps the rows in its hand.
 */
static void rejoin_if_behind(worker *w)
{
    party *side = &w->side;
    if (!side->behind)
        return;
    optimizer_flush(w->rule, side->x);
    optimizer_forget_direction(w->rule);
    striped_window_read(w->run->window, side->x);
    memcpy(side->anchor, side->x, w->run->plan.method->vectors > 0 ? vector_bytes(w->run) : 0);
    w->rejoined_at = side->news.start + side->news.seen;
    w->tally[TALLY_REJOINS]++;
    w->tally[TALLY_DISCARDED] += w->tally[TALLY_UNSHARED];
    w->tally[TALLY_UNSHARED] = 0;
    side->behind = false;
}

void worker_share_rest(worker *w)
{
    exchange(w, w->tally[TALLY_UNSHARED]);
    rejoin_if_behind(w);
}

static void diverge(const worker *w, const char *what, error *err)
{
    fail(err, EASGD_ERR_DIVERGED, "diverged: %s at step %.0f of worker %d; lower lr (%g), or set clip", what,
         w->tally[TALLY_STEPS], w->number, w->run->s.lr);
}

static void check_loss(worker *w, double loss, error *err)
{
    if (!isfinite(loss))
        diverge(w, "the loss is not finite", err);
    else if (w->tally[TALLY_STEPS] < EARLY_STEPS)
        w->tally[TALLY_EARLY_LOSS] = fmax(w->tally[TALLY_EARLY_LOSS], fabs(loss));
    else if (loss > RUNAWAY_FACTOR * (1 + w->tally[TALLY_EARLY_LOSS] + w->run->goal->baseline_loss))
        diverge(w, "the loss has grown without bound", err);
}

/* The half of a step that reads x. Returns the positions measured, or 0 on failure. */
static int64_t forward_backward(worker *w, const span *work, double *loss, error *err)
{
    const run *r = w->run;
    step_request request = {.worker = w->number,
                            .workers = r->plan.workers,
                            .step = (int64_t)w->tally[TALLY_STEPS],
                            .work = work,
                            .count = (size_t)MIN(r->plan.batch, work->count - work->used)};
    request.next = (span){work->first, work->count, work->used + (int64_t)request.count};
    if (request.next.used == work->count && r->plan.lockstep)
        request.next = (span){work->first + r->plan.workers * work->count, work->count, 0};
    step_result result = {0};
    if (r->goal->forward_backward(r->goal->self, &request, w->side.x, &result, err) == EASGD_OK)
        check_loss(w, result.loss, err);
    w->tally[TALLY_READ_SECONDS] += result.read_seconds;
    w->timed_until += result.read_seconds;
    *loss = result.loss;
    return failed(err) ? 0 : (int64_t)request.count;
}

static void apply(worker *w, double rate, int64_t count, double loss, error *err)
{
    const objective *goal = w->run->goal;
    goal->apply_gradient(goal->self,
                         optimizer_begin(w->rule, w->side.x, rate, (int64_t)w->tally[TALLY_UPDATES]));
    if (!optimizer_finish(w->rule))
        diverge(w, "the gradient or the parameters are not finite", err);
    hand_use(&w->held, count);
    if (w->tally[TALLY_STEPS]++ == 0)
        w->tally[TALLY_FIRST_LOSS] = loss;
    w->tally[TALLY_UPDATES]++;
    w->tally[TALLY_UNSHARED] += (double)count;
    w->tally[TALLY_LOSS_SUM] += loss * (double)count;
    w->tally[TALLY_LOSS_COUNT] += (double)count;
    w->tally[TALLY_RATE] = rate;
    w->leg_samples += count;
    w->leg_steps++;
}

static double learning_rate(const worker *w, int64_t from, int64_t to)
{
    const run *r = w->run;
    const plan *p = &r->plan;
    double total = (double)p->total;
    /* Rows that were claimed before a stall are learned at the rate that the run has come to. */
    from = MIN(MAX(from, w->rejoined_at), p->total - 1);
    double rate =
        schedule_rate(&p->rates, (double)from / total, (double)MIN(MAX(to, from + 1), p->total) / total);
    if (!w->cools)
        return rate;
    double seconds = w->timed_until - r->clock_origin - w->start_seconds;
    return fmin(rate, schedule_ceiling(&p->rates, seconds / r->s.max_time));
}

void worker_step(worker *w, int64_t from, int64_t to, bool exchange_due, error *err)
{
    const plan *p = &w->run->plan;
    const span *work = failed(err) ? NULL : hand_next(&w->held, w->run);
    bool inside = exchange_due && p->method->inside_step;
    double loss = 0;
    if (inside)
        optimizer_flush(w->rule, w->side.x);
    int64_t count = work ? forward_backward(w, work, &loss, err) : 0;
    if (inside)
        exchange(w, (double)count);
    if (count > 0)
        apply(w, learning_rate(w, from, to), count, loss, err);
    if (exchange_due && !inside)
        exchange(w, failed(err) ? 0 : w->tally[TALLY_UNSHARED]);
    rejoin_if_behind(w);
}

void lockstep_leg(worker *w, int64_t rounds, bool last, error *err)
{
    const run *r = w->run;
    const method *how = r->plan.method;
    int64_t stride = r->plan.workers * r->plan.batch, phase = r->at.rounds % w->tau;
    int64_t from = r->at.origin + r->at.rounds * stride;
    for (int64_t left = rounds; left > 0;
         left--, from += stride, phase = phase + 1 < w->tau ? phase + 1 : 0) {
        while (!failed(err) && hand_is_short(&w->held, r) && w->held.dealt < r->plan.total)
            hand_deal_round(&w->held, r, w->number, err);
        /* A checkpoint settles, which rounds; so a deterministic run settles wherever one could fall. */
        if (phase == 0 && r->s.deterministic)
            optimizer_flush(w->rule, w->side.x);
        bool due = how->inside_step ? phase == 0 : phase + 1 == w->tau || (last && left == 1);
        worker_step(w, from, from + stride, due && how->exchange, err);
    }
}

report worker_report(const worker *w, const error *err)
{
    const run *r = w->run;
    const double *tally = w->tally;
    return (report){
        .row = {[WORKER_NUMBER] = w->number,
                [WORKER_SECONDS] = w->timed_until - r->clock_origin,
                [WORKER_STEPS] = tally[TALLY_STEPS],
                [WORKER_LOSS] = tally[TALLY_LOSS_SUM] / fmax(tally[TALLY_LOSS_COUNT], 1),
                [WORKER_LR] = tally[TALLY_RATE],
                [WORKER_DISTANCE] = tally[TALLY_DISTANCE],
                [WORKER_STALENESS] = tally[TALLY_OTHERS_EXCHANGES] / fmax(tally[TALLY_EXCHANGES], 1),
                [WORKER_TAU] = r->plan.method->exchange ? (double)w->tau : NAN,
                [WORKER_COMPUTE_SECONDS] = tally[TALLY_COMPUTE_SECONDS],
                [WORKER_EXCHANGE_SECONDS] = tally[TALLY_EXCHANGE_SECONDS],
                [WORKER_READ_SECONDS] = tally[TALLY_READ_SECONDS],
                [WORKER_REJOINS] = tally[TALLY_REJOINS],
                [WORKER_DISCARDED_SAMPLES] = tally[TALLY_DISCARDED]},
        .loss_count = tally[TALLY_LOSS_COUNT],
        .first_loss = tally[TALLY_FIRST_LOSS],
        .leg_samples = w->leg_samples,
        .leg_steps = w->leg_steps,
        .dealt = w->held.dealt,
        .rounds_left = r->plan.lockstep ? hand_steps_left(&w->held, r, w->number) : 0,
        .failed = failed(err),
        .signalled = stop_requested(),
    };
}

void worker_reported(worker *w)
{
    w->tally[TALLY_LOSS_SUM] = w->tally[TALLY_LOSS_COUNT] = 0;
    if (w->tally[TALLY_EXCHANGES] > 0)
        w->tally[TALLY_EXCHANGES] = w->tally[TALLY_OTHERS_EXCHANGES] = 0;
}

const void *worker_center(worker *w)
{
    if (w->run->plan.method->synchronous)
        return w->side.anchor;
    optimizer_flush(w->rule, w->side.x);
    return w->side.x;
}
