/* Rank 0 during a leg. It sleeps between polls unless remote workers need it to keep entering MPI. */
#include "engine/chair.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "comm/progress.h"
#include "engine/ending.h"
#include "engine/ledger.h"
#include "engine/scribe.h"
#include <sched.h>

static const double CHORE_GAP = 200e-6, PROGRESS_GAP = 2e-3;

static void evaluate_in_background(void *self)
{
    struct background_look *look = self;
    look->goal->evaluate(look->goal->self, look->center, &(evaluation_request){.parts = 1}, &look->sums,
                         &look->failure);
}

static void record_look(chair *c, double cost, error *err)
{
    ledger *book = c->run->ledger;
    double began = clock_seconds();
    progress_thread helper = {0};
    if (c->run->job->monitor && !c->run->plan.one_host) /* remote workers must not wait for the monitor */
        progress_thread_start(&helper, c->run->world);
    if (failed(&c->look.failure))
        fail(err, c->look.failure.status, "%s", c->look.failure.message);
    else if (!failed(err))
        c->end = ledger_look(book, &c->look.at, c->look.center, &c->look.sums, false, err);
    progress_thread_stop(&helper);
    book->look_seconds += cost + clock_seconds() - began;
}

static void start_look(chair *c, int64_t done, double now, error *err)
{
    run *r = c->run;
    c->looked = (standing){.samples = done,
                           .steps = r->at.steps + (done - r->at.samples) / r->plan.batch,
                           .seconds = now - r->clock_origin};
    c->look.at = c->looked;
    c->look.goal = r->goal;
    c->look.center = r->center;
    c->look.sums = (evaluation){0};
    striped_window_read(r->window, r->center);
    r->ledger->look_seconds += clock_seconds() - now;
    if (r->goal->evaluate)
        thread_start(&c->look.work, evaluate_in_background, &c->look);
    else
        record_look(c, 0, err);
}

/* Looks at the center when that is due, and calls a halt when a meeting is needed. Returns the positions
 * done. */
static int64_t oversee_free_leg(chair *c, double now, error *err)
{
    run *r = c->run;
    int64_t done = counters_add(r->counts, COUNT_DONE, 0);
    double seconds = now - r->clock_origin;
    if (thread_collect(&c->look.work, false))
        record_look(c, c->look.work.seconds, err);
    if (!c->halted && (failed(err) || c->end != END_NONE ||
                       (done > r->at.samples && (chair_interruption(c, stop_requested()) != END_NONE ||
                                                 chair_checkpoint_is_due(c, err))))) {
        counters_add(r->counts, COUNT_HALT, 1);
        c->halted = true;
    }
    bool wanted = point_is_due(r, done - c->looked.samples, seconds - c->looked.seconds, seconds) &&
                  ledger_can_afford_look(r->ledger, now - c->began);
    bool overdue = c->given.limit == r->plan.total && chair_look_is_overdue(c, done);
    if (!c->halted && !c->look.work.started && !r->s.has.eval_every && done > c->looked.samples &&
        done < c->given.limit && (wanted || overdue))
        start_look(c, done, now, err);
    return done;
}

static void do_chores(chair *c, double now, error *err)
{
    run *r = c->run;
    int64_t done = r->plan.lockstep ? r->at.samples : oversee_free_leg(c, now, err);
    if (r->scribe && !c->look.work.started) /* the objective describes and evaluates one at a time */
        scribe_publish_if_due(r->scribe, err);
    if (now - c->shown >= PROGRESS_GAP) {
        ledger_show_progress(r->ledger, done, now - r->clock_origin);
        c->shown = now;
    }
}

void chair_watch(chair *c, error *err)
{
    run *r = c->run;
    bool serving = r->window && !r->plan.one_host;
    for (double last_chores = 0;;) {
        double now = clock_seconds();
        for (report news; mailbox_fetch(&r->mail, &news);)
            ledger_report(r->ledger, &news, err);
        if (now - last_chores >= CHORE_GAP) {
            do_chores(c, now, err);
            last_chores = now;
        }
        if (mailbox_gathered(&r->mail))
            break;
        if (serving) {
            comm_progress(r->world);
            sched_yield();
        } else {
            clock_back_off(c->leg_began);
        }
    }
    r->at.seconds = clock_seconds() - r->clock_origin;
    if (thread_collect(&c->look.work, true))
        record_look(c, c->look.work.seconds, err);
}
