/* A session from begin to end: making its parts, and passing steps between the worker and the caller. */
#include "engine/session_state.h"

#include "base/memory.h"
#include "base/stop.h"
#include "engine/worker_checkpoint.h"
#include "kernel/exchange.h"
#include <math.h>
#include <string.h>

static easgd_status configure(session *run, settings *options, error *err)
{
    run->facts.start = run->at;
    run->config = session_config_resolve(options, run->setup.problem, &run->facts, err);
    run->config.stopping.monitor = run->setup.monitor;
    run->config.stopping.monitor_self = run->setup.monitor_self;
    return err->status;
}

/* Collective. The length of the run depends on where it starts, so a first configuration serves to find that.
 */
static easgd_status find_start(session *run, error *err)
{
    const session_setup *setup = &run->setup;
    settings draft = run->options;
    if (configure(run, &draft, err) == EASGD_OK && is_rank_0(run)) {
        if (!all_finite(run->config.type, run->config.size, run->x))
            fail(err, EASGD_ERR_INPUT, "the starting parameters hold NaN or infinity");
        run->reports = allocate((size_t)run->world->size, sizeof *run->reports, err);
        if (run_record_create(&run->config, setup->problem, setup->lr_is_chosen, run->x, &run->record, err) ==
                EASGD_OK &&
            runfile_saved_kind(setup->file) != SAVED_NOTHING)
            run_restore(setup->file, &run->record, &run->at, run->x, err);
    }
    mailbox_open(run->world, sizeof(worker_report), &run->mail, err);
    if (comm_agree(run->world, err) != EASGD_OK)
        return err->status;
    comm_broadcast(run->world, 0, &run->at, sizeof run->at);
    return configure(run, &run->options, err);
}

/* Collective. Makes the center, the sampler and this rank's worker, all at rank 0's x. */
static easgd_status make_parts(session *run, error *err)
{
    const session_config *config = &run->config;
    const comm *world = run->world;
    comm_broadcast(world, 0, run->x, config->bytes);
    run->center = config->method->update_stripe
                      ? parameter_server_create(world, &run->team, config, run->x, run->at.samples, err)
                      : replicated_center_create(world, config, err);
    run->sampler = config->lockstep ? rotation_sampler_create(config, run->team.rank, &run->at, err)
                                    : claiming_sampler_create(world, config, err);
    if (!failed(err) && world->rank >= rank_of_worker(world->size, 0)) {
        run->worker = (worker){config, run->setup.problem, run->center, run->sampler, .began = run->began};
        worker_start(&run->worker, &run->team, run->x, run->at.rounds, err);
    }
    run->coordinator = (coordinator){config,
                                     &run->record,
                                     {run->setup.file, &run->options, &run->record},
                                     run->center,
                                     run->sampler,
                                     run->setup.logs,
                                     run->clock_origin,
                                     {.problem = run->setup.problem, .center = run->x},
                                     .timer = {run->at, run->at, run->began, 0}};
    return comm_agree(world, err);
}

static void free_parts(session *run)
{
    worker_free(&run->worker);
    sampler_free(run->sampler);
    center_free(run->center);
    run->sampler = NULL;
    run->center = NULL;
}

easgd_status session_restart(session *run, error *err)
{
    const objective *problem = run->setup.problem;
    worker_counts counts = run->worker.stats.counts;
    free_parts(run);
    run->at =
        (progress){run->at.samples, run->at.samples, run->at.steps, 0, run->at.samples, run->at.seconds};
    comm_broadcast(run->world, 0, &run->at, sizeof run->at);
    if (configure(run, &run->options, err) == EASGD_OK && problem->forget_spans)
        problem->forget_spans(problem->self, err);
    if (comm_agree(run->world, err) == EASGD_OK && make_parts(run, err) != EASGD_OK)
        free_parts(run);
    counts.updates = counts.unshared = counts.loss_sum = counts.loss_count = 0;
    run->worker.stats.counts = counts;
    return err->status;
}

static void session_free(session *run)
{
    free_parts(run);
    mailbox_close(&run->mail);
    run_record_free(&run->record);
    comm_free(&run->team);
    free(run->reports);
    free(run);
}

/* Collective. Takes up what was saved, or else evaluates the start. */
static easgd_status take_up(session *run, error *err)
{
    runfile *file = run->setup.file;
    saved_kind kind = runfile_saved_kind(file);
    if (kind == SAVED_STATE) {
        bool same = false;
        int saved = is_rank_0(run) ? saved_workers(runfile_saved(file), &run->config, &same, err) : 1;
        workers_restore(run->world, run->setup.problem, own_worker(run), file, saved, same, run->setup.logs,
                        err);
    } else if (run->setup.problem->evaluate && (kind != SAVED_CENTER || run->config.stopping.holds_out)) {
        run->reason = session_judge_center(run, false, false, err);
    }
    if (failed(err))
        return err->status;
    if (!run->reason && run->at.samples == run->config.total)
        run->reason = &stop_completed;
    stop_begin_work();
    if (file)
        runfile_begin(file, run->at.steps, (double)run->at.samples / (double)run->config.total,
                      run->config.bytes);
    /* The run file is the only copy, and will be replaced. */
    if (kind == SAVED_CENTER && (!run->reason || run->config.refine))
        session_checkpoint(run, err);
    return EASGD_OK;
}

static void start_clock(session *run)
{
    comm_barrier(run->world);
    run->began = run->worker.began = run->coordinator.timer.began = run->coordinator.phase_began =
        clock_seconds();
    run->clock_origin = run->coordinator.clock_origin = run->began - run->at.seconds;
    if (is_rank_0(run))
        run_record_set_fallback(&run->record, &run->at, run->x);
}

session *session_begin(const comm *world, const settings *s, const session_setup *setup, void *x, error *err)
{
    session *run = allocate(1, sizeof *run, err);
    if (comm_agree(world, err) != EASGD_OK) {
        free(run);
        return NULL;
    }
    comm host = comm_split_host(world);
    *run = (session){world,
                     comm_split(world, world->rank == 0),
                     *s,
                     *setup,
                     .facts = {world->size, host.size == world->size, setup->lr_is_chosen, {0}},
                     .x = x,
                     .refined_loss = NAN};
    comm_free(&host);
    if (find_start(run, err) == EASGD_OK && runfile_was_finished(setup->file) &&
        (!runfile_was_extended(setup->file) || run->at.samples == run->config.total)) {
        comm_broadcast(world, 0, x, run->config.bytes);
        run->stage = STAGE_SAVED;
    } else if (failed(err) || make_parts(run, err) != EASGD_OK || take_up(run, err) != EASGD_OK) {
        session_free(run);
        return NULL;
    } else {
        start_clock(run);
    }
    return run;
}

const step_request *session_next(session *run, error *err)
{
    while (run && run->stage < STAGE_OVER) {
        const step_request *step =
            run->stage == STAGE_PHASE && own_worker(run) ? worker_next(&run->worker, err) : NULL;
        if (step && run->worker.assigned.report_due) {
            worker_report report = worker_make_report(&run->worker, run->clock_origin, err);
            if (mailbox_post(&run->mail, &report))
                worker_reported(&run->worker);
        }
        if (step)
            return step;
        run->stage = STAGE_PHASE;
        if (run->reason || (run->reason = session_sync(run, err))) {
            run->reason = session_conclude(run, run->reason, err);
            run->stage = run->reason ? STAGE_OVER : STAGE_SYNC;
        }
    }
    return NULL;
}

void session_step(session *run, const step_result *result, error *err)
{
    worker_step(&run->worker, result, true, err);
}

void session_exchange(session *run, const step_result *result, error *err)
{
    worker_step(&run->worker, result, false, err);
}

easgd_status session_end(session *run, session_result *out, error *err)
{
    *out = (session_result){.center = center_series(), .workers = worker_series()};
    if (!run)
        return err->status;
    if (run->stage == STAGE_SAVED)
        out->summary = runfile_saved_summary(run->setup.file, err);
    else
        session_finish(run, out, err);
    if (is_rank_0(run)) {
        history *traces = &run->record.traces;
        out->center = traces->center;
        out->workers = traces->workers;
        out->parameters = traces->parameters;
        traces->center.values = traces->workers.values = traces->parameters.values = NULL;
    }
    session_free(run);
    return err->status;
}

easgd_status session_abort(session *run, session_result *out, error *err)
{
    fail(err, EASGD_ERR_CALLBACK, "the run was aborted");
    if (run && run->worker.request.x) /* the step that it holds may be due an exchange */
        worker_step(&run->worker, NULL, false, err);
    session_next(run, err);
    return session_end(run, out, err);
}

easgd_status session_run(const comm *world, const settings *s, const session_setup *setup, void *x,
                         session_result *out, error *err)
{
    const objective *problem = setup->problem;
    session *run = session_begin(world, s, setup, x, err);
    for (const step_request *step; (step = session_next(run, err));) {
        step_result result = {0};
        problem->forward_backward(problem->self, step, &result, err);
        session_step(run, &result, err);
    }
    return session_end(run, out, err);
}
