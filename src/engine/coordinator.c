/* Rank 0 during a phase and at a sync point. It sleeps between polls unless remote workers need it in MPI. */
#include "engine/coordinator.h"

#include "base/memory.h"
#include "base/stop.h"
#include "comm/progress.h"
#include <math.h>
#include <sched.h>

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
    job->problem->evaluate(job->problem->self, job->center, &(evaluation_request){.parts = 1}, &job->sums,
                           &job->failure);
}

static void record_evaluation(coordinator *self, error *err)
{
    background_evaluation *job = &self->background;
    double began = clock_seconds();
    progress_thread helper = {0};
    if (self->config->stopping.monitor &&
        !self->config->one_host) /* remote workers must not wait for the monitor */
        progress_thread_start(&helper, self->center->world);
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

/* Evaluates the center when that is due, and calls a halt when a sync point is needed. Returns the positions
 * done. */
static int64_t oversee_free_workers(coordinator *self, const progress *start, double now, error *err)
{
    int64_t done = self->sampler->operations->count_done(self->sampler);
    progress at = {.samples = done,
                   .steps = start->steps + (done - start->samples) / self->config->batch,
                   .seconds = now - self->clock_origin};
    if (thread_collect(&self->background.work, false))
        record_evaluation(self, err);
    if (self->halted)
        return done;
    self->halted = failed(err) || self->reason ||
                   (done > start->samples && (coordinator_interruption(self, stop_requested()) ||
                                              coordinator_checkpoint_due(self, err)));
    if (self->halted)
        self->sampler->operations->halt(self->sampler);
    else if (!self->background.work.started && evaluation_is_due(self, &at, now))
        start_evaluation(self, at, err);
    return done;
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
    int64_t done = self->sampler->operations->halt ? oversee_free_workers(self, at, now, err) : at->samples;
    /* The objective describes and evaluates one at a time. */
    if (file && !self->background.work.started && runfile_publication_due(file, err) && !failed(err))
        runfile_write(file, run_archive_compose(&self->source, at, "running", NULL, err), false, now, err);
    if (now - self->shown >= PROGRESS_GAP) {
        show_progress(self, done, now - self->clock_origin);
        self->shown = now;
    }
}

void coordinator_watch(coordinator *self, mailbox *mail, const progress *at, error *err)
{
    bool serving = self->center->operations->fetch && !self->config->one_host;
    for (double last_chores = 0;;) {
        double now = clock_seconds();
        for (worker_report report; mailbox_fetch(mail, &report);)
            run_record_add_report(self->record, &report, err);
        if (now - last_chores >= CHORE_GAP) {
            do_chores(self, at, now, err);
            last_chores = now;
        }
        if (mailbox_gathered(mail))
            return;
        if (serving) {
            comm_progress(mail->world);
            sched_yield();
        } else {
            clock_back_off(self->phase_began);
        }
    }
}

sync_orders coordinator_decide(coordinator *self, const worker_report *reports, progress at, error *err)
{
    const session_config *config = self->config;
    finished_phase last = {self->under_way, clock_seconds() - self->phase_began, self->sync_seconds, 0};
    sync_orders next = {0};
    int64_t steps_before = at.steps;
    bool signalled = stop_requested();
    at.seconds = clock_seconds() - self->clock_origin;
    if (thread_collect(&self->background.work, true))
        record_evaluation(self, err);
    for (const worker_report *report = reports; report < reports + config->workers; report++) {
        at.samples += report->phase_samples;
        at.steps += report->phase_steps;
        at.assigned = MAX(at.assigned, report->assigned);
        last.rounds_left = MAX(last.rounds_left, report->rounds_left);
        next.failed |= report->failed;
        signalled |= report->signalled;
    }
    next.plan = self->sampler->operations->plan(self->sampler, &last, &self->timer, &at);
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
        run_record_add_report(self->record, &reports[w], err);
    self->timer.reported = next.plan.report ? at : self->timer.reported;
    self->timer.evaluated = next.plan.evaluate ? at : self->timer.evaluated;
    self->under_way = next.plan.next;
    self->halted = false;
    next.at = at;
    next.reason = stop_reason_number(reason);
    next.failed |= failed(err);
    return next;
}
