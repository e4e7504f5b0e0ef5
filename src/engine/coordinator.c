/* Rank 0 during a phase and at a sync point. It sleeps between polls unless remote workers need it in MPI. */
#include "engine/coordinator.h"

#include "base/memory.h"
#include "base/stop.h"
#include "comm/progress.h"
#include <math.h>
#include <sched.h>
#include <string.h>

static const double CHORE_GAP = 200e-6, PROGRESS_GAP = 2e-3;

const stop_reason *coordinator_interruption(const coordinator *self, bool signalled)
{
    if (signalled)
        return &stop_signal;
    return clock_seconds() - self->timer.began >= self->config->max_time ? &stop_max_time : NULL;
}

bool coordinator_checkpoint_due(const coordinator *self, error *err)
{
    return self->source.file && runfile_checkpoint_due(self->source.file, err);
}

static void evaluate_in_background(void *self)
{
    background_evaluation *job = self;
    if (job->problem->complete)
        job->problem->complete(job->problem->self, job->center, false, &job->failure);
    job->problem->evaluate(job->problem->self, job->center, &(evaluation_request){.parts = 1}, &job->sums,
                           &job->failure);
}

/* Answers what the workers ask of rank 0. Returns the seconds by which a host's link is overdue. */
static double serve(coordinator *self, error *err)
{
    if (self->sampler->operations->count_done) {
        int64_t done = self->sampler->operations->count_done(self->sampler, err);
        self->stalled = done != self->done ? (silence){0} : self->stalled;
        self->done = done;
    }
    if (self->center->operations->serve)
        return self->center->operations->serve(self->center);
    if (!self->config->one_host)
        comm_progress(self->center->world);
    return 0;
}

static void serve_beside_monitor(void *self) { serve(self, &(error){0}); }

static void record_evaluation(coordinator *self, error *err)
{
    background_evaluation *job = &self->background;
    double began = clock_seconds();
    progress_thread helper = {0};
    if ((self->config->stopping.monitor || job->problem->caller.validate) &&
        !self->config->one_host) /* remote workers must not wait for the monitor */
        progress_thread_start(&helper, serve_beside_monitor, self);
    if (failed(&job->failure))
        fail(err, job->failure.status, "%s", job->failure.message);
    else if (!failed(err))
        self->reason = run_record_add_evaluation(self->record, &job->at, job->center, &job->sums, false, err);
    progress_thread_stop(&helper);
    self->timer.evaluation_seconds += job->work.seconds + clock_seconds() - began;
}

static void start_evaluation(coordinator *self, progress at, error *err)
{
    background_evaluation *job = &self->background;
    double began = clock_seconds();
    job->at = self->timer.evaluated = at;
    job->sums = (evaluation){0};
    self->center->operations->fetch(self->center, job->center);
    self->timer.evaluation_seconds += clock_seconds() - began;
    if (job->problem->evaluate)
        thread_start(&job->work, evaluate_in_background, job);
    else
        record_evaluation(self, err);
}

static bool evaluation_is_due(const coordinator *self, const progress *at, double now)
{
    const session_config *config = self->config;
    const progress *last = &self->timer.evaluated;
    bool wanted =
        point_is_due(config, at->samples - last->samples, at->seconds - last->seconds, at->seconds) &&
        can_afford_evaluation(&self->timer, now);
    bool forced =
        self->under_way.limit == config->total && at->samples >= next_forced_evaluation(config, &self->timer);
    return !config->eval_every && at->samples > last->samples && at->samples < self->under_way.limit &&
           (wanted || forced);
}

/* Evaluates the center when that is due, and calls a halt when a sync point is needed. */
static void oversee_free_workers(coordinator *self, const progress *start, double now, error *err)
{
    bool link_is_silent =
        serve(self, err) > attendance_patience(self->attendance) && self->config->loses_workers;
    progress at = {.samples = self->done,
                   .steps = start->steps + (self->done - start->samples) / self->config->batch,
                   .seconds = now - self->clock_origin};
    if (thread_collect(&self->background.work, false))
        record_evaluation(self, err);
    if (self->halted)
        return;
    self->halted =
        failed(err) || self->reason || link_is_silent || attendance_has_returner(self->attendance) ||
        (at.samples > start->samples &&
         (coordinator_interruption(self, stop_requested()) || coordinator_checkpoint_due(self, err)));
    if (self->halted)
        self->sampler->operations->halt(self->sampler, err);
    else if (!self->background.work.started && evaluation_is_due(self, &at, now))
        start_evaluation(self, at, err);
}

/* Adds what rank 0 knows of the worker. */
static void complete_row(const coordinator *self, double *row)
{
    int worker = (int)row[WORKER_NUMBER],
        host = self->members->host[rank_of_worker(self->members->ranks, worker)];
    row[WORKER_HOST] = host;
    row[WORKER_LOST] = self->attendance->workers[worker].lost;
    if (self->center->operations->describe)
        self->center->operations->describe(self->center, host, row);
}

static void note_takeover(coordinator *self, int from)
{
    if (from >= 0 && from != self->lock_taken_from)
        log_note(self->logs, "A lock on the center was taken over from rank %d, which had stalled", from);
    self->lock_taken_from = from >= 0 ? from : self->lock_taken_from;
}

void coordinator_hear(coordinator *self, worker_report report, error *err)
{
    self->stalled = (silence){0};
    note_takeover(self, report.lock_taken_from);
    complete_row(self, report.row);
    if (attendance_hear(self->attendance, &report) && !report.at_sync_point)
        run_record_add_report(self->record, &report, err);
}

/* A worker is looked for only once others wait for it. Until then, it holds up nobody. */
static void look_for_lost_workers(coordinator *self, double now, error *err)
{
    if (!self->config->loses_workers || !attendance_has_begun(self->attendance))
        return;
    for (int worker; (worker = attendance_watch(self->attendance, self->sampler, err)) >= 0;) {
        double row[WORKER_WIDTH];
        for (size_t column = 0; column < WORKER_WIDTH; column++)
            row[column] = column == WORKER_NUMBER    ? worker
                          : column == WORKER_SECONDS ? now - self->clock_origin
                                                     : NAN;
        complete_row(self, row);
        history_add_notice(&self->record->traces, row, err);
        log_note(self->logs, "Going on without worker %d, on host %.0f: it has been silent for %.1f s",
                 worker, row[WORKER_HOST], self->attendance->workers[worker].quiet.seconds);
    }
}

/* So that those who wait can tell a long phase from a silent rank 0. */
static void reassure_waiting_workers(coordinator *self, double now, error *err)
{
    if (now - fmax(self->reassured, self->phase_began) < self->config->timeout / 8)
        return;
    for (int w = 0; w < self->config->workers; w++)
        if (self->attendance->workers[w].arrived)
            mailbox_send(self->orders, w + 1, &(sync_orders){.kind = ORDERS_TO_COME}, err);
    self->reassured = now;
}

static void show_progress(const coordinator *self, int64_t samples, double seconds)
{
    const history *traces = &self->record->traces;
    scores latest = history_scores(traces, traces->center.count - 1);
    char validation[64] = "";
    if (!isnan(latest.validation_accuracy))
        snprintf(validation, sizeof validation, "  accuracy %.4f", latest.validation_accuracy);
    else if (!isnan(latest.validation_loss))
        snprintf(validation, sizeof validation, "  validation %.4g", latest.validation_loss);
    bool has_rows = self->config->rows > 0;
    if (traces->center.count > 0)
        log_progress(self->logs, (double)samples / (double)self->config->total,
                     "%s %.*f  loss %.4g%s  %.0f %s/s", has_rows ? "epoch" : "step", has_rows ? 2 : 0,
                     (double)samples / (double)MAX(self->config->rows, 1), latest.train_loss, validation,
                     (double)samples / seconds, has_rows ? "samples" : "steps");
}

static void do_chores(coordinator *self, const progress *at, double now, error *err)
{
    runfile *file = self->source.file;
    bool watched = self->sampler->operations->halt;
    if (watched)
        oversee_free_workers(self, at, now, err);
    else if (self->config->tree)
        serve(self, err);
    note_takeover(self, self->center->lock_taken_from);
    look_for_lost_workers(self, now, err);
    /* The objective describes and evaluates one at a time. */
    if (file && !self->background.work.started && runfile_publication_due(file, err) && !failed(err))
        runfile_write(file, run_archive_compose(&self->source, at, "running", NULL, err), false, now, err);
    if (now - self->shown >= PROGRESS_GAP) {
        show_progress(self, watched ? self->done : at->samples, now - self->clock_origin);
        self->shown = now;
    }
}

void coordinator_watch(coordinator *self, const progress *at, error *err)
{
    /* Open MPI serves the locks and the flushes of flat exchanges only while rank 0 keeps calling it. */
    bool spins = self->center->operations->fetch && !self->config->one_host && !self->config->tree;
    for (double last_chores = 0;;) {
        double now = clock_seconds();
        for (worker_report report; mailbox_fetch(self->reports, &report);)
            coordinator_hear(self, report, err);
        if (now - last_chores >= CHORE_GAP) {
            do_chores(self, at, now, err);
            last_chores = now;
        }
        if (attendance_is_complete(self->attendance))
            return;
        reassure_waiting_workers(self, now, err);
        silence_check(&self->stalled, attendance_patience(self->attendance), "a worker that the run needs");
        if (spins) {
            comm_progress(self->center->world);
            sched_yield();
        } else {
            clock_back_off(self->phase_began);
        }
    }
}

static void send_orders(coordinator *self, sync_orders orders, error *err)
{
    for (int w = 0; self->members->ranks > 1 && w < self->config->workers; w++) {
        const attendee *each = &self->attendance->workers[w];
        self->members->absent[w + 1] = !each->arrived;
        orders.was_lost = each->absent;
        memcpy(orders.inherited, each->inherited, sizeof orders.inherited);
        if (each->arrived)
            mailbox_send(self->orders, w + 1, &orders, err);
        if (each->arrived && each->absent)
            log_note(self->logs, "Worker %d is back, and rejoins from the center", w);
    }
    attendance_reopen(self->attendance);
}

int coordinator_dismiss_lost(coordinator *self, error *err)
{
    int count = 0;
    for (int rank = 1; rank < self->members->ranks; rank++) {
        count += self->members->absent[rank];
        if (self->members->absent[rank])
            mailbox_send(self->orders, rank, &(sync_orders){.kind = ORDERS_DISMISSED}, err);
    }
    return count;
}

sync_orders coordinator_decide(coordinator *self, progress at, error *err)
{
    const session_config *config = self->config;
    const attendee *workers = self->attendance->workers;
    finished_phase last = {self->under_way, clock_seconds() - self->phase_began, self->sync_seconds, 0};
    sync_orders next = {.regroup = self->attendance->changed || attendance_has_returner(self->attendance)};
    int64_t steps_before = at.steps;
    bool signalled = stop_requested();
    at.seconds = clock_seconds() - self->clock_origin;
    if (thread_collect(&self->background.work, true))
        record_evaluation(self, err);
    for (int w = 0; w < config->workers; w++) {
        const worker_report *report = &workers[w].report;
        at.samples += report->phase_samples;
        at.steps += report->phase_steps;
        at.assigned = MAX(at.assigned, report->assigned);
        last.rounds_left = MAX(last.rounds_left, report->rounds_left);
        next.failed |= report->failed;
        signalled |= report->signalled;
    }
    next.plan = self->sampler->operations->plan(self->sampler, &last, &self->timer, &at);
    if (!config->lockstep)
        attendance_share_orphans(self->attendance, at.assigned - at.samples, at.assigned);
    const stop_reason *reason = self->reason                  ? self->reason
                                : at.samples >= config->total ? &stop_completed
                                                              : NULL;
    if (!reason && (at.steps > steps_before || signalled))
        reason = coordinator_interruption(self, signalled);
    next.save = !reason && at.steps > steps_before && coordinator_checkpoint_due(self, err);
    next.plan.evaluate &= reason != &stop_completed; /* the last evaluation is a fuller one */
    /* The trace of a deterministic run shows no sign of where it was stopped. */
    next.plan.report |= next.failed || (reason && !(config->deterministic && reason->resumable));
    for (int w = 0; next.plan.report && w < config->workers; w++)
        run_record_add_report(self->record, &workers[w].report, err);
    self->timer.reported = next.plan.report ? at : self->timer.reported;
    self->timer.evaluated = next.plan.evaluate ? at : self->timer.evaluated;
    self->under_way = next.plan.next;
    self->halted = false;
    next.at = at;
    next.reason = stop_reason_number(reason);
    next.failed |= failed(err);
    self->stalled = (silence){0};
    self->done = at.samples;
    send_orders(self, next, err);
    return next;
}
