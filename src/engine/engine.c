/* A run from start to end: setting up, then legs and meetings. */
#include "engine/engine.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "engine/chair.h"
#include "engine/checkpoint.h"
#include "engine/convergence.h"
#include "engine/ending.h"
#include "engine/finish.h"
#include "engine/ledger.h"
#include "engine/plan.h"
#include "engine/restart.h"
#include "engine/run_files.h"
#include "engine/scribe.h"
#include "engine/worker.h"
#include "kernel/exchange.h"
#include <math.h>

/* Collective. Finds where the run starts. Returns the ending of a resumed run that is already over. */
static ending find_start(run *r, error *err)
{
    const run_files *files = r->job->files;
    ending end = END_NONE;
    if (plan_make(r, err) == EASGD_OK && r->world->rank == 0) {
        if (!all_finite(r->goal->type, r->goal->size, r->center))
            fail(err, EASGD_ERR_INPUT, "the starting parameters hold NaN or infinity");
        ledger_create(r, err);
    }
    if (comm_agree(r->world, err) == EASGD_OK && files && files->kind != SAVED_NOTHING)
        end = checkpoint_restore_run(r, err);
    if (!failed(err) && plan_length(r, err) == EASGD_OK)
        comm_broadcast(r->world, 0, r->center, vector_bytes(r));
    return end;
}

/* Collective. Makes the windows and the workers. */
static easgd_status set_up(run *r, chair *c, error *err)
{
    const comm *world = r->world;
    r->team = comm_split(world, world->rank == 0);
    if (workers_start(r, err) != EASGD_OK)
        return err->status;
    mailbox_open(world, sizeof(report), &r->mail, err);
    if (world->rank == 0)
        c->reports = allocate((size_t)world->size, sizeof(report), err);
    if (world->rank == 0 && r->job->files)
        scribe_create(r, err);
    if (comm_agree(world, err) == EASGD_OK && r->job->files && r->job->files->kind == SAVED_STATE)
        checkpoint_restore_workers(r, err);
    return err->status;
}

/* Collective. Every rank comes to the meeting, and leaves with rank 0's orders carried out. */
static orders meet(run *r, chair *c, error *err)
{
    report mine = r->worker ? worker_report(r->worker, err) : (report){0};
    mailbox_gather(&r->mail, &mine, c->reports);
    if (r->world->rank == 0)
        chair_watch(c, err);
    double began = clock_seconds();
    if (r->world->rank == 0)
        chair_decide(c, err);
    orders given = c->given;
    comm_broadcast(r->world, 0, &given, sizeof given);
    /* Between ranks, a meeting also costs the time that sleepers take to wake. */
    c->meeting_seconds = r->world->size > 1 ? fmax(clock_seconds() - began, 100e-6) : 0;
    r->at = given.at;
    if (r->worker && given.reported)
        worker_reported(r->worker);
    if (given.failed) {
        comm_agree(r->world, err);
        given.end = ending_of_failure(err);
        return given;
    }
    double look_began = clock_seconds();
    if (given.look || given.save)
        gather_center(r);
    ending found = given.look ? look_together(r, false, false, err) : END_NONE;
    if (given.look && r->ledger)
        r->ledger->look_seconds += clock_seconds() - look_began;
    if (found != END_NONE)
        given.end = found;
    if (given.save && given.end == END_NONE)
        checkpoint_save(r, err);
    return given;
}

static void work(worker *w, const orders *given, error *err)
{
    w->leg_samples = w->leg_steps = 0;
    w->timed_until = clock_seconds();
    if (w->run->plan.lockstep)
        lockstep_leg(w, given->rounds, given->last, err);
    else
        free_leg(w, given->limit, err);
    worker_clock(w);
}

static ending run_legs(run *r, chair *c, error *err)
{
    *c = (chair){.run = r, .reports = c->reports, .began = c->began, .reported = r->at, .looked = r->at};
    c->leg_began = clock_seconds();
    for (;;) {
        orders given = meet(r, c, err);
        if (given.end != END_NONE)
            return given.end;
        c->leg_began = clock_seconds();
        if (r->worker)
            work(r->worker, &given, err);
    }
}

/* Collective. `end` is END_NONE unless a resumed run has no steps left. */
static ending run_to_end(run *r, chair *c, ending end, error *err)
{
    comm_barrier(r->world);
    c->began = clock_seconds();
    r->clock_origin = c->began - r->at.seconds;
    if (r->ledger)
        ledger_reset_fallback(r->ledger);
    for (;; end = END_NONE) {
        if (end == END_NONE)
            end = run_legs(r, c, err);
        if (end == END_DONE || end == END_SETTLED)
            gather_center(r);
        if (end == END_DONE && refines(&r->s))
            end = converge(r, c, err);
        if (end != END_NONE && !endings[end].resumable && !failed(err))
            end = score_finished(r, end, err);
        if (end != END_NONE && !roll_back(r, err))
            return end;
    }
}

/* Collective. From here on the files are this run's. */
static void take_over_files(run *r, bool has_work, error *err)
{
    run_files *files = r->job->files;
    run_files_take_over(files, r->job->logs, r->at.steps, (double)r->at.samples / (double)r->plan.total);
    if (files->kind == SAVED_CENTER && has_work) /* the run file is the only copy, and will be replaced */
        checkpoint_save(r, err);
    run_files_forget(files);
}

static void tear_down(run *r, chair *c)
{
    scribe_free(r->scribe);
    ledger_free(r->ledger);
    workers_stop(r);
    mailbox_close(&r->mail);
    comm_free(&r->team);
    free(c->reports);
}

easgd_status engine_run(const comm *world, const settings *s, const engine_job *job, void *x, outcome *out,
                        error *err)
{
    run r = {.world = world, .s = *s, .job = job, .goal = job->goal, .center = x};
    chair c = {.run = &r};
    *out = (outcome){.center = center_series(), .workers = worker_series()};
    ending end = find_start(&r, err);
    if (!failed(err) && run_files_finished(job->files) && (end != END_NONE || r.at.samples == r.plan.total)) {
        finish_as_saved(&r, out, err);
        ledger_free(r.ledger);
        return err->status;
    }
    if (!failed(err) && set_up(&r, &c, err) == EASGD_OK && !run_files_resuming(job->files) &&
        r.goal->evaluate)
        end = look_together(&r, false, false, err);
    if (!failed(err)) {
        if (end == END_NONE && r.at.samples == r.plan.total)
            end = END_DONE;
        stop_begin_work();
        if (job->files)
            take_over_files(&r, end == END_NONE || refines(&r.s), err);
        finish_run(&r, run_to_end(&r, &c, end, err), out, err);
    }
    tear_down(&r, &c);
    return err->status;
}

void outcome_free(outcome *result)
{
    json_decref(result->summary);
    series_free(&result->center);
    series_free(&result->workers);
    free(result->path);
    *result = (outcome){0};
}
