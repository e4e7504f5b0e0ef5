/* What all ranks do together between phases: report, evaluate and take a checkpoint. */
#include "engine/session_state.h"

#include "engine/worker_checkpoint.h"
#include <math.h>

void session_gather_center(session *run)
{
    run->center->operations->gather(run->center, run->world,
                                    own_worker(run) ? worker_state(&run->worker) : NULL, run->x);
}

void session_share_center(session *run)
{
    if (run->config.one_host || !comm_all_same(run->world, run->x, run->config.bytes))
        comm_broadcast(run->world, 0, run->x, run->config.bytes);
}

evaluation session_evaluate(session *run, bool whole, error *err)
{
    const objective *problem = run->setup.problem;
    evaluation sums = {0};
    if (!problem->evaluate)
        return sums;
    /* A sample is scored sooner than the center crosses a network. */
    bool alone = run->config.tree && !whole && !run->config.eval_every;
    if (!alone)
        session_share_center(run);
    evaluation_request request = {whole, alone ? 0 : run->world->rank, alone ? 1 : run->world->size};
    if (!alone || is_rank_0(run))
        problem->evaluate(problem->self, run->x, &request, &sums, err);
    comm_reduce(run->world, REDUCE_SUM, ELEMENT_F64, &sums, sizeof sums / sizeof(double));
    comm_agree(run->world, err);
    return sums;
}

const stop_reason *session_judge_center(session *run, bool whole, bool final, error *err)
{
    const objective *problem = run->setup.problem;
    if (problem->complete && is_rank_0(run))
        problem->complete(problem->self, run->x, whole, err);
    evaluation sums = session_evaluate(run, whole, err);
    if (final && !problem->evaluate && run->config.optimizer.l2 == 0 && !isnan(run->refined_loss))
        sums = (evaluation){.train_loss = run->refined_loss, .train_count = 1};
    int verdict[2] = {0};
    if (is_rank_0(run) && !failed(err))
        verdict[0] =
            stop_reason_number(run_record_add_evaluation(&run->record, &run->at, run->x, &sums, final, err));
    verdict[1] = failed(err);
    comm_broadcast(run->world, 0, verdict, sizeof verdict);
    if (verdict[1])
        comm_agree(run->world, err);
    return failed(err) ? stop_reason_of_failure(err) : stop_reason_of(verdict[0]);
}

void session_checkpoint(session *run, error *err)
{
    const run_source *source = &run->coordinator.source;
    double began = clock_seconds();
    if (own_worker(run) && run->sampler->operations->catch_up)
        run->sampler->operations->catch_up(run->sampler, &run->at, err);
    archive *content = workers_save(run->world, own_worker(run), source, &run->at, err);
    if (!is_rank_0(run))
        return;
    run_archive_put_state(source, &run->at, run->x, content, err);
    runfile_write(source->file, content, true, began, err);
}

static sync_orders await_orders(session *run)
{
    sync_orders orders = {.kind = ORDERS_TO_COME};
    silence quiet = {0};
    for (double began = clock_seconds(); orders.kind == ORDERS_TO_COME;) {
        if (mailbox_fetch(&run->orders, &orders)) {
            quiet = (silence){0};
        } else {
            silence_check(&quiet, 0, "rank 0");
            clock_back_off(began);
        }
    }
    return orders;
}

/* Returns rank 0's orders. */
static sync_orders exchange_reports(session *run, error *err)
{
    coordinator *rank_0 = &run->coordinator;
    if (own_worker(run)) {
        worker_report mine = worker_make_report(&run->worker, run->clock_origin, err);
        mine.at_sync_point = true;
        if (!is_rank_0(run)) {
            mailbox_send(&run->reports, 0, &mine, err);
            return await_orders(run);
        }
        coordinator_hear(rank_0, mine, err);
    }
    coordinator_watch(rank_0, &run->at, err);
    double began = clock_seconds();
    sync_orders orders = coordinator_decide(rank_0, run->at, err);
    /* Between ranks, a sync point also costs the time that sleepers take to wake. */
    rank_0->sync_seconds = run->job->size > 1 ? fmax(clock_seconds() - began, 100e-6) : 0;
    return orders;
}

/* After a loss or a return, all that are present start again from the center. */
static void regroup(session *run, bool was_lost, error *err)
{
    error trouble = {0};
    roster_share(run->job, &run->members);
    run->center->operations->gather(run->center, run->world,
                                    own_worker(run) && !was_lost ? worker_state(&run->worker) : NULL, run->x);
    const objective *problem = run->setup.problem;
    if (problem->regroup)
        problem->regroup(problem->self, run->world, &trouble);
    if (failed(&trouble) || session_reset_center(run, &trouble) != EASGD_OK)
        fail(err, trouble.status, "%s", trouble.message);
    if (own_worker(run))
        worker_rejoin(&run->worker, run->x, was_lost, err);
}

const stop_reason *session_sync(session *run, error *err)
{
    sync_orders orders = exchange_reports(run, err);
    const stop_reason *reason = stop_reason_of(orders.reason);
    if (orders.kind == ORDERS_DISMISSED) {
        run->stage = STAGE_DISMISSED;
        fail(err, EASGD_ERR_MPI, "the run ended without this rank, which was silent for too long");
        return &stop_error;
    }
    run->at = orders.at;
    if (orders.regroup)
        regroup(run, orders.was_lost, err);
    for (size_t i = 0; own_worker(run) && i < HELD_SPANS; i++)
        work_queue_add(&run->sampler->queue, orders.inherited[i], err);
    if (own_worker(run) && orders.plan.report)
        worker_reported(&run->worker);
    if (orders.failed) {
        comm_agree(run->world, err);
        return stop_reason_of_failure(err);
    }
    double began = clock_seconds();
    if (orders.plan.evaluate || orders.save)
        session_gather_center(run);
    if (orders.plan.evaluate) {
        const stop_reason *found = session_judge_center(run, false, false, err);
        reason = found ? found : reason;
        run->coordinator.timer.evaluation_seconds += clock_seconds() - began;
    }
    if (orders.save && !reason)
        session_checkpoint(run, err);
    run->coordinator.phase_began = clock_seconds();
    if (own_worker(run) && !reason)
        worker_start_phase(&run->worker, &orders.plan.next, &run->at);
    return reason;
}
