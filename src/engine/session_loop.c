/* A session from begin to end: making its parts, and passing steps between the worker and the caller. */
#include "engine/session_state.h"

#include "base/memory.h"
#include "base/stop.h"
#include "comm/launch.h"
#include "engine/memory_check.h"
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
    bool trains = !runfile_was_finished(setup->file) || runfile_was_extended(setup->file);
    configure(run, &draft, err);
    if (comm_agree(run->world, err) == EASGD_OK && trains)
        memory_check(run->world, &run->config, setup->lr_is_chosen, setup->file != NULL, err);
    if (!failed(err) && is_rank_0(run)) {
        if (!all_finite(run->config.type, run->config.size, run->x))
            fail(err, EASGD_ERR_INPUT, "the starting parameters hold NaN or infinity");
        attendance_create(&run->config, &run->attendance, err);
        if (run_record_create(&run->config, setup->problem, setup->lr_is_chosen, run->x, &run->record, err) ==
                EASGD_OK &&
            runfile_saved_kind(setup->file) != SAVED_NOTHING)
            run_restore(setup->file, &run->record, &run->at, run->x, err);
    }
    if (comm_agree(run->world, err) != EASGD_OK)
        return err->status;
    comm_broadcast(run->world, 0, &run->at, sizeof run->at);
    return configure(run, &run->options, err);
}

easgd_status session_reset_center(session *run, error *err)
{
    session_share_center(run);
    if (run->center->operations->reset)
        run->center->operations->reset(run->center, &run->members, run->x, run->at.samples, err);
    return comm_agree(run->world, err);
}

/* Collective. Starts this rank's worker and rank 0's coordinator, at rank 0's x. */
static easgd_status start_work(session *run, error *err)
{
    const session_config *config = &run->config;
    if (config->lockstep) { /* it keeps its own count of what is assigned */
        sampler_free(run->sampler);
        run->sampler = rotation_sampler_create(config, run->team.rank, &run->at, err);
    }
    if (session_reset_center(run, err) == EASGD_OK && run->job->rank >= rank_of_worker(run->job->size, 0)) {
        run->sampler->queue.count = run->sampler->queue.announced = 0;
        run->worker = (worker){config, run->setup.problem, run->center, run->sampler, .began = run->began};
        worker_start(&run->worker, &run->team, run->x, run->at.rounds, err);
    }
    run->coordinator = (coordinator){config,
                                     &run->record,
                                     {run->setup.file, &run->options, &run->record},
                                     run->center,
                                     run->sampler,
                                     &run->members,
                                     &run->attendance,
                                     &run->reports,
                                     &run->orders,
                                     run->setup.logs,
                                     run->clock_origin,
                                     {.problem = run->setup.problem, .center = run->x},
                                     .timer = {run->at, run->at, run->began, 0},
                                     .phase_began = clock_seconds(),
                                     .done = run->at.samples,
                                     .lock_taken_from = -1};
    run->has_workers = comm_agree(run->world, err) == EASGD_OK;
    return err->status;
}

/* Collective. Their windows last for the whole session, since making one needs every rank. */
static easgd_status make_parts(session *run, error *err)
{
    const session_config *config = &run->config;
    run->center = config->tree ? host_tree_create(run->job, &run->team, &run->members, config, err)
                  : config->method->update_stripe ? parameter_server_create(run->job, &run->team, config, err)
                                                  : replicated_center_create(run->job, config, err);
    if (!config->lockstep)
        run->sampler = (config->tree ? leasing_sampler_create : claiming_sampler_create)(run->job, config,
                                                                                         run->team.rank, err);
    return comm_agree(run->job, err) == EASGD_OK ? start_work(run, err) : err->status;
}

easgd_status session_restart(session *run, error *err)
{
    const objective *problem = run->setup.problem;
    worker_counts counts = run->worker.stats.counts;
    int64_t exchanges = run->worker.stats.exchanges;
    worker_free(&run->worker);
    run->has_workers = false;
    run->at =
        (progress){run->at.samples, run->at.samples, run->at.steps, 0, run->at.samples, run->at.seconds};
    comm_broadcast(run->world, 0, &run->at, sizeof run->at);
    if (configure(run, &run->options, err) == EASGD_OK && problem->forget_spans)
        problem->forget_spans(problem->self, err);
    if (comm_agree(run->world, err) == EASGD_OK)
        start_work(run, err);
    counts.updates = counts.unshared = counts.loss_sum = counts.loss_count = 0;
    run->worker.stats = (worker_stats){counts, .exchanges = exchanges};
    return err->status;
}

/* Without a rank, the windows cannot be freed; they are left to the end of the process. */
static void session_free(session *run)
{
    worker_free(&run->worker);
    if (!launch_is_broken()) {
        sampler_free(run->sampler);
        center_free(run->center);
        comm_free(&run->team);
    }
    mailbox_close(&run->reports);
    mailbox_close(&run->orders);
    run_record_free(&run->record);
    attendance_free(&run->attendance);
    roster_free(&run->members);
    if (run->job->size > 1)
        silence_set_limit(0, NULL);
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
        workers_restore(run->center, run->setup.problem, own_worker(run), file, saved, same, run->setup.logs,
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
    if (run->job->size > 1 && (run->options.has.timeout || !run->setup.never_aborts))
        silence_set_limit(run->config.timeout, launch_give_up);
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
    *run = (session){.job = world,
                     .world = &run->members.present,
                     .team = comm_split(world, world->rank == 0),
                     .options = *s,
                     .setup = *setup,
                     .x = x,
                     .reports = {world, MAIL_REPORTS, sizeof(worker_report), NULL},
                     .orders = {world, MAIL_ORDERS, sizeof(sync_orders), NULL},
                     .refined_loss = NAN};
    roster_create(world, &run->members, err);
    run->facts = (session_facts){
        world->size, run->members.hosts, run->members.placement, setup->may_lose_workers, setup->lr_is_chosen,
        {0}};
    if (!failed(err) && find_start(run, err) == EASGD_OK && runfile_was_finished(setup->file) &&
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
            mailbox_send(&run->reports, 0, &report, err);
            worker_reported(&run->worker);
        }
        if (step)
            return step;
        run->stage = STAGE_PHASE;
        if ((run->reason || (run->reason = session_sync(run, err))) && run->stage != STAGE_DISMISSED) {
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
    else if (run->stage != STAGE_DISMISSED)
        session_finish(run, out, err);
    if (run->stage == STAGE_DISMISSED || run->members.is_subset)
        launch_mark_broken();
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
