/* The asynchronous worker loop. A worker checks in at the counters every few steps, to claim rows, to add its
 * work to the run's, and to see whether a halt is called. It never waits for another worker's step. */
#include "engine/worker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "engine/plan.h"
#include <math.h>

/* Steps between check-ins last this many check-ins, within these bounds. */
static const double STEPS_PER_CHECK_COST = 40, SHORTEST_STRETCH = 250e-6, LONGEST_STRETCH = 0.1;

/* The workers exchange at least this often in what is left of the run, so that the center ends where they do.
 */
enum { LAST_EXCHANGES = 4, MOST_TAU_CUT = 16 };

typedef struct leg {
    int64_t limit;
    int64_t dealt, done;             /* the counters, at the last check-in */
    int64_t samples_told, exchanges; /* leg_samples at the last check-in; own exchanges since */
    int64_t reported_done;
    double reported_at;
    bool halted;
} leg;

/* Stalls, as when the system runs another process, would throw off a mean; a median ignores them. */
static void follow(duration *usual, double sample)
{
    double sorted[DURATION_SAMPLES];
    usual->samples[usual->count++ % DURATION_SAMPLES] = sample;
    size_t count = MIN(usual->count, DURATION_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && sorted[place - 1] > usual->samples[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = usual->samples[i];
    }
    usual->seconds = sorted[(count - 1) / 2];
}

static int64_t steps_per_check(const worker *w)
{
    double stretch =
        fmin(fmax(STEPS_PER_CHECK_COST * w->pace.check.seconds, SHORTEST_STRETCH), LONGEST_STRETCH);
    return w->pace.step.seconds > 0 ? (int64_t)fmax(1, fmin(stretch / w->pace.step.seconds, 1e6)) : 1;
}

/* It at most doubles from one exchange to the next, so that the first few, slow ones do no harm. */
static int64_t automatic_tau(const worker *w, const leg *l)
{
    const plan *p = &w->run->plan;
    if (w->pace.step.seconds == 0)
        return 1;
    double affordable =
        w->pace.exchange.seconds / w->pace.step.seconds * (1 / exchange_share(p->workers) - 1);
    double steps_left = (double)(p->total - l->done) / (double)p->batch / p->workers;
    double tau = fmin(affordable, (double)longest_automatic_tau(w->run));
    tau = fmin(tau, fmax(steps_left / LAST_EXCHANGES, tau / MOST_TAU_CUT));
    return (int64_t)fmax(1, fmin(ceil(tau), 2 * (double)w->tau));
}

/* A stream's spans are too long to be cut at the leg's limit; its leg ends by the positions done. */
static int64_t claim_limit(const run *r, const leg *l)
{
    return r->goal->span_rows > 0 ? r->plan.total : l->limit;
}

static void check_in(worker *w, leg *l, bool claiming, error *err)
{
    const run *r = w->run;
    int64_t left = claim_limit(r, l) - l->dealt, before[COUNTERS];
    int64_t amounts[COUNTERS] = {
        [COUNT_DEALT] = claiming && left > 0 ? hand_claim_size(r, steps_per_check(w), left) : 0,
        [COUNT_DONE] = w->leg_samples - l->samples_told,
        [COUNT_EXCHANGES] = l->exchanges,
        [COUNT_HALT] = failed(err) || stop_requested(),
    };
    double began = worker_clock(w);
    counters_add_each(r->counts, COUNTERS, amounts, before);
    w->timed_until = clock_seconds();
    w->tally[TALLY_EXCHANGE_SECONDS] += w->timed_until - began;
    follow(&w->pace.check, w->timed_until - began);

    int64_t first = before[COUNT_DEALT];
    hand_add(&w->held, (span){.first = first, .count = MIN(amounts[COUNT_DEALT], claim_limit(r, l) - first)},
             err);
    w->tally[TALLY_OTHERS_EXCHANGES] += (double)(before[COUNT_EXCHANGES] - w->pace.exchanges_seen);
    w->pace.exchanges_seen = before[COUNT_EXCHANGES] + l->exchanges;
    l->dealt = first + amounts[COUNT_DEALT];
    l->done = before[COUNT_DONE] + amounts[COUNT_DONE];
    l->halted = before[COUNT_HALT] + amounts[COUNT_HALT] > 0 || l->done >= l->limit;
    l->samples_told = w->leg_samples;
    l->exchanges = 0;
}

static void mail_report(worker *w, leg *l, const error *err)
{
    run *r = w->run;
    double now = w->timed_until - r->clock_origin;
    if (r->s.has.eval_every || w->tally[TALLY_LOSS_COUNT] == 0 ||
        !point_is_due(r, l->done - l->reported_done, now - l->reported_at, now))
        return;
    report news = worker_report(w, err);
    if (mailbox_post(&r->mail, &news)) {
        worker_reported(w);
        l->reported_done = l->done;
        l->reported_at = now;
    }
}

static void take_step(worker *w, leg *l, error *err)
{
    const run *r = w->run;
    const plan *p = &r->plan;
    const span *work = w->held.spans;
    /* A stream's span was claimed long ago, so its position says little about the run's. */
    int64_t from = r->goal->span_rows > 0 ? l->done + (w->leg_samples - l->samples_told) * p->workers
                                          : work->first + work->used;
    bool due = p->method->inside_step ? w->pace.since_exchange == 0 : w->pace.since_exchange + 1 >= w->tau;
    worker_step(w, from, from + p->batch, due, err);
    if (due) {
        l->exchanges++;
        follow(&w->pace.exchange, w->exchange_seconds);
    }
    if (++w->pace.since_exchange < w->tau)
        return;
    w->pace.since_exchange = 0;
    if (p->tau == 0)
        w->tau = automatic_tau(w, l);
}

/* The steps between two check-ins. */
static void stretch(worker *w, leg *l, error *err)
{
    double computed = w->tally[TALLY_COMPUTE_SECONDS];
    int64_t steps = 0;
    for (int64_t most = steps_per_check(w); steps < most && w->held.count > 0 && !failed(err); steps++)
        take_step(w, l, err);
    worker_clock(w);
    if (steps > 0)
        follow(&w->pace.step, (w->tally[TALLY_COMPUTE_SECONDS] - computed) / (double)steps);
}

void free_leg(worker *w, int64_t limit, error *err)
{
    const run *r = w->run;
    leg l = {
        .limit = limit, .dealt = r->at.dealt, .reported_done = r->at.samples, .reported_at = r->at.seconds};
    for (;;) {
        check_in(w, &l, !failed(err) && hand_is_short(&w->held, r), err);
        if (l.halted || (w->held.count == 0 && !failed(err)))
            break;
        mail_report(w, &l, err);
        stretch(w, &l, err);
    }
    bool out_of_work = w->held.count == 0 && l.dealt >= r->plan.total;
    if (out_of_work && !failed(err) && !r->plan.method->inside_step && w->tally[TALLY_UNSHARED] > 0)
        worker_share_rest(w);
}
