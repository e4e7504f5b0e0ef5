/* What all ranks do together between phases: report, evaluate and take a checkpoint. */
#include "engine/session_state.h"

#include "engine/worker_checkpoint.h"
#include <math.h>

void session_gather_center(session *run)
{
    bool holds = own_worker(run) && run->worker.number == 0;
    run->center->operations->gather(run->center, holds ? worker_replica(&run->worker) : NULL, run->x);
}

evaluation session_evaluate(session *run, bool whole, error *err)
{
    const objective *problem = run->setup.problem;
    evaluation sums = {0};
    if (!problem->evaluate)
        return sums;
    comm_broadcast(run->world, 0, run->x, run->config.bytes);
    evaluation_request request = {.whole = whole, .part = run->world->rank, .parts = run->world->size};
    problem->evaluate(problem->self, run->x, &request, &sums, err);
    comm_reduce(run->world, REDUCE_SUM, ELEMENT_F64, &sums, sizeof sums / sizeof(double));
    comm_agree(run->world, err);
    return sums;
}

const stop_reason *session_judge_center(session *run, bool whole, bool final, error *err)
{
    evaluation sums = session_evaluate(run, whole, err);
    if (final && !run->setup.problem->evaluate && run->config.optimizer.l2 == 0 && !isnan(run->refined_loss))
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

/* Returns rank 0's orders. */
static sync_orders exchange_reports(session *run, error *err)
{
    coordinator *rank_0 = &run->coordinator;
    worker_report mine =
        own_worker(run) ? worker_make_report(&run->worker, run->clock_origin, err) : (worker_report){0};
    sync_orders orders = {0};
    mailbox_gather(&run->mail, &mine, run->reports);
    if (is_rank_0(run))
        coordinator_watch(rank_0, &run->mail, &run->at, err);
    double began = clock_seconds();
    if (is_rank_0(run))
        orders = coordinator_decide(rank_0, run->reports + rank_of_worker(run->world->size, 0), run->at, err);
    comm_broadcast(run->world, 0, &orders, sizeof orders);
    /* Between ranks, a sync point also costs the time that sleepers take to wake. */
    rank_0->sync_seconds = run->world->size > 1 ? fmax(clock_seconds() - began, 100e-6) : 0;
    return orders;
}

const stop_reason *session_sync(session *run, error *err)
{
    sync_orders orders = exchange_reports(run, err);
    const stop_reason *reason = stop_reason_of(orders.reason);
    run->at = orders.at;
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
