/* Rank 0's decisions at a meeting: what to record, whether to go on, and how long the next leg is. */
#include "engine/chair.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "engine/ending.h"
#include "engine/ledger.h"
#include "engine/scribe.h"
#include <math.h>

/* A lockstep leg is long enough that meetings cost little, and short enough to answer a signal in time. */
static const double LEG_PER_MEETING = 100, LONGEST_LEG = 0.05, LONGEST_SOLO_LEG = 0.005;

/* A deterministic run has a point in its trace about this often, by the objective's costs. */
static const double POINT_GAP_NS = 2e9, MOST_POINTS = 1e4;

/* Rank 0 may miss the moment for an evaluation unless they are this many seconds apart, for each worker. */
static const double SHORTEST_LOOK_GAP = 2e-3;

/* In whole rounds, so that a pause cuts no batch short. */
static int64_t longest_look_gap(const plan *p)
{
    int64_t round = p->batch * p->workers;
    return MAX(p->total / FEWEST_LOOKS / round, 1) * round;
}

/* The first of the evenly spaced places that lies after the last evaluation. */
static int64_t next_look_place(const chair *c)
{
    int64_t gap = longest_look_gap(&c->run->plan);
    return (c->looked.samples / gap + 1) * gap;
}

bool chair_look_is_overdue(const chair *c, int64_t samples) { return samples >= next_look_place(c); }

ending chair_interruption(const chair *c, bool signalled)
{
    const settings *s = &c->run->s;
    if (signalled)
        return END_SIGNAL;
    return s->has.max_time && clock_seconds() - c->began >= s->max_time ? END_TIME : END_NONE;
}

bool chair_checkpoint_is_due(const chair *c, error *err)
{
    scribe *pen = c->run->scribe;
    return pen && scribe_is_idle(pen, false, err) && clock_seconds() >= pen->next_checkpoint;
}

/* Lockstep runs whose trace must not depend on the clock report at marks, and look at every so many. */
typedef struct marks {
    int64_t rounds, per_look;
} marks;

static marks fixed_marks(const run *r)
{
    const plan *p = &r->plan;
    if (r->s.has.eval_every)
        return (marks){divide_up(r->s.eval_every, p->workers), 1};
    if (!r->s.deterministic)
        return (marks){0};
    double duration = r->goal->row_cost * (double)p->total / p->workers;
    int64_t points = (int64_t)fmin(fmax(TRACE_POINTS, duration / POINT_GAP_NS), MOST_POINTS);
    int64_t all = divide_up(p->total, p->workers * p->batch), rounds = divide_up(all, points);
    if (r->goal->row_cost > 0)
        rounds = divide_up(rounds, p->tau) * p->tau;
    return (marks){rounds, divide_up(divide_up(all, rounds), ledger_affordable_looks(r))};
}

static int64_t next_rounds(const chair *c, int64_t left)
{
    const run *r = c->run;
    const plan *p = &r->plan;
    marks every = fixed_marks(r);
    int64_t rounds = 1;
    if (c->round_seconds > 0) {
        double shortest = LEG_PER_MEETING * c->meeting_seconds;
        double to_point =
            (double)divide_up(divide_up(p->total, TRACE_POINTS), p->workers * p->batch) * c->round_seconds;
        double seconds = fmin(every.rounds ? INFINITY : fmax(to_point * (1 + 1e-9), shortest),
                              r->world->size > 1 ? LONGEST_LEG : LONGEST_SOLO_LEG);
        rounds = (int64_t)fmax(1, fmin(seconds / c->round_seconds, 1e12));
    }
    /* A checkpoint may fall only where a deterministic worker settles; a callback's steps never need to. */
    if (r->s.deterministic && r->goal->row_cost > 0)
        rounds = divide_up(r->at.rounds + rounds, p->tau) * p->tau - r->at.rounds;
    if (every.rounds)
        rounds = MIN(rounds, every.rounds - r->at.rounds % every.rounds);
    else
        rounds = MIN(rounds, divide_up(next_look_place(c) - r->at.samples, p->workers * p->batch));
    return MIN(rounds, left);
}

static void decide_lockstep(chair *c, int64_t rounds_left, orders *next)
{
    run *r = c->run;
    double now = clock_seconds();
    if (c->given.rounds > 0)
        c->round_seconds = fmax(now - c->leg_began, 1e-7) / (double)c->given.rounds;
    r->at.rounds += c->given.rounds;
    marks every = fixed_marks(r);
    if (every.rounds) {
        next->reported = c->given.rounds > 0 && r->at.rounds % every.rounds == 0;
        next->look = next->reported && r->at.rounds / every.rounds % every.per_look == 0;
    } else {
        bool overdue = chair_look_is_overdue(c, r->at.samples);
        next->reported = overdue || point_is_due(r, r->at.samples - c->reported.samples,
                                                 r->at.seconds - c->reported.seconds, r->at.seconds);
        next->look = overdue || (next->reported && ledger_can_afford_look(r->ledger, now - c->began));
    }
    if (next->look)
        c->looked = r->at;
    next->rounds = next_rounds(c, rounds_left);
    next->last = next->rounds == rounds_left;
}

/* Whether a free run is so short, by the objective's costs, that its workers must pause for evaluations. */
static bool pauses_to_look(const run *r)
{
    double gap = 1e-9 * r->goal->row_cost * (double)longest_look_gap(&r->plan) / r->plan.workers;
    return gap > 0 && gap < SHORTEST_LOOK_GAP * r->plan.workers;
}

static void decide_free(chair *c, orders *next)
{
    run *r = c->run;
    int64_t zeros[COUNTERS] = {0}, counts[COUNTERS];
    counters_add_each(r->counts, COUNTERS, zeros, counts);
    if (c->given.limit > 0) /* the last claims reached past the limit, and were cut there */
        r->at.dealt = MAX(r->at.dealt,
                          MIN(counts[COUNT_DEALT], r->goal->span_rows > 0 ? r->plan.total : c->given.limit));
    int64_t resets[COUNTERS] = {[COUNT_DEALT] = r->at.dealt - counts[COUNT_DEALT],
                                [COUNT_DONE] = r->at.samples - counts[COUNT_DONE],
                                [COUNT_HALT] = -counts[COUNT_HALT]};
    counters_add_each(r->counts, COUNTERS, resets, counts);
    next->limit = r->plan.total;
    if (r->s.has.eval_every) {
        int64_t gap = MIN(r->s.eval_every, divide_up(r->plan.total, r->plan.batch)) * r->plan.batch;
        next->limit = MIN((r->at.samples / gap + 1) * gap, r->plan.total);
        next->reported = next->look = c->given.limit > 0 && r->at.samples >= c->given.limit;
    } else if (pauses_to_look(r)) {
        next->reported = next->look = chair_look_is_overdue(c, r->at.samples);
        c->looked = next->look ? r->at : c->looked;
        next->limit = MIN(next_look_place(c), r->plan.total);
    }
}

void chair_decide(chair *c, error *err)
{
    run *r = c->run;
    const report *reports = c->reports + rank_of_worker(r, 0);
    orders next = {.end = c->end};
    int64_t rounds_left = 0, leg_steps = 0;
    bool signalled = stop_requested();
    for (int w = 0; w < r->plan.workers; w++) {
        r->at.samples += reports[w].leg_samples;
        r->at.dealt = MAX(r->at.dealt, reports[w].dealt);
        leg_steps += reports[w].leg_steps;
        rounds_left = MAX(rounds_left, reports[w].rounds_left);
        next.failed |= reports[w].failed;
        signalled |= reports[w].signalled;
    }
    r->at.steps += leg_steps;
    if (r->plan.lockstep)
        decide_lockstep(c, rounds_left, &next);
    else
        decide_free(c, &next);
    if (next.end == END_NONE && r->at.samples >= r->plan.total)
        next.end = END_DONE;
    if (next.end == END_NONE && (leg_steps > 0 || signalled))
        next.end = chair_interruption(c, signalled);
    next.save = next.end == END_NONE && leg_steps > 0 && chair_checkpoint_is_due(c, err);
    next.look &= next.end != END_DONE; /* the last look is a fuller one */
    /* The trace of a deterministic run shows no sign of where it was stopped. */
    next.reported |=
        next.failed || (next.end != END_NONE && !(r->s.deterministic && endings[next.end].resumable));
    for (int w = 0; next.reported && w < r->plan.workers; w++)
        ledger_report(r->ledger, &reports[w], err);
    if (next.reported)
        c->reported = r->at;
    next.failed |= failed(err);
    next.at = r->at;
    c->given = next;
    c->halted = false;
}
