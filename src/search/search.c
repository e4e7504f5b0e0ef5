/* Runs a search round by round. Rank 0 chooses the trials, and keeps their log and the files. */
#include "search/search.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "report/run_view.h"
#include "report/wording.h"
#include "runfile/runfile.h"
#include "runfile/stop_reason.h"
#include "search/identity.h"
#include "search/scheduler.h"
#include "search/trial_log.h"
#include "search/winner.h"
#include "train/prepare.h"
#include <math.h>
#include <string.h>

typedef struct search {
    const search_config *config;
    const logger *logs;
    trial_log log;
    runfile *file;
    winner_file winner;
    json_t *options, *identity; /* as they are stored */
    bool was_finished;          /* a finished search is resumed, so its file stays as it is */
    size_t earlier_trials;      /* in the rounds before this one */
    trial_round round;          /* all of this round, with the trials that the log has already */
    double started, counted_until;
    bool unsaved, out_of_time;
} search;

void search_name_outputs(settings *s)
{
    CHOOSE_TEXT(s, out, "search.h5");
    char winner[OPTION_TEXT_SIZE + 16];
    size_t stem = strlen(s->out) - (text_ends_with(s->out, ".h5") ? strlen(".h5") : 0);
    snprintf(winner, sizeof winner, "%.*s.best.yaml", (int)stem, s->out);
    CHOOSE_TEXT(s, winner, winner);
}

static json_t *summarise(search *run, const char *status)
{
    double now = clock_seconds();
    run->log.seconds += run->was_finished ? 0 : now - run->counted_until;
    run->counted_until = now;
    return trial_log_summary(&run->log, status);
}

/* NULL after a failure. */
static archive *compose(const search *run, const char *status, json_t *summary, error *err)
{
    archive *content = runfile_compose(run->file, status, NULL, run->options, NULL, summary, err);
    archive_put_attributes(content, "/identity", run->identity, err);
    trial_log_put(&run->log, content, err);
    if (failed(err))
        archive_close(content);
    return failed(err) ? NULL : content;
}

static void publish(search *run, error *err)
{
    json_t *summary = summarise(run, "running");
    if (run->log.trials.count > 0)
        winner_set_old_aside(&run->winner, err);
    runfile_write(run->file, compose(run, "running", summary, err), false, run->counted_until, err);
    json_decref(summary);
    run->unsaved = false;
}

static void receive(void *self, const trial_result *result, error *err)
{
    search *run = self;
    size_t place = 0;
    while (place + 1 < run->round.count && run->round.specs[place].lr != result->row[TRIAL_LR])
        place++;
    trial_log_add(&run->log, run->earlier_trials + place + 1, result, err);
    run->unsaved = true;
}

static bool poll(void *self, double own_work, error *err)
{
    search *run = self;
    double work = own_work, best_loss = INFINITY, best_lr = 0;
    for (size_t i = 0; i < run->log.trials.count; i++) {
        const double *trial = series_row(&run->log.trials, i);
        work += trial[TRIAL_SHORT] > 0 ? 1.0 / SHORT_DIVISOR : 1;
        if (trial[TRIAL_LOSS] < best_loss) {
            best_loss = trial[TRIAL_LOSS];
            best_lr = trial[TRIAL_LR];
        }
    }
    double fraction = fmin(work / strategy_usual_work(&run->config->rules), 0.99);
    if (best_lr > 0)
        log_progress(run->logs, fraction, "%zu trials  best lr %g  loss %.5g", run->log.trials.count, best_lr,
                     best_loss);
    else
        log_progress(run->logs, fraction, "%zu trials", run->log.trials.count);
    if (runfile_publication_due(run->file, err) && run->unsaved)
        publish(run, err);
    run->out_of_time = clock_seconds() - run->started >= run->config->max_time;
    return run->out_of_time;
}

/* Moves on to the first round that lacks results, and lists those. A resumed search so retraces its path. */
static void next_trials(search *run, trial_round *missing)
{
    do {
        run->earlier_trials += run->round.count;
        strategy_next(&run->config->rules, &run->log.trials, run->earlier_trials, &run->round);
        missing->count = 0;
        for (size_t i = 0; i < run->round.count; i++)
            if (!trial_log_has(&run->log, run->earlier_trials + i + 1))
                missing->specs[missing->count++] = run->round.specs[i];
    } while (run->round.count > 0 && missing->count == 0);
}

/* Collective. Whether the search came to its end. */
static bool run_rounds(const comm *world, search *run, problem *data_problem, error *err)
{
    scheduler_job job = {world, data_problem, run->config->trial_options, run, receive, poll};
    trial_round missing = {0};
    do {
        if (world->rank == 0)
            next_trials(run, &missing);
        comm_broadcast(world, 0, &missing, sizeof missing);
    } while (missing.count > 0 && scheduler_run(&job, &missing, err));
    return missing.count == 0;
}

/* The trials are worth keeping whatever has gone wrong. */
static void write_last(search *run, const stop_reason *reason, json_t *summary, bool has_winner, error *err)
{
    error saving = {0};
    job_result worth = has_winner ? RESULT_COMPLETE : RESULT_PARTIAL;
    if (run->log.trials.count == 0 || reason == &stop_diverged)
        worth = RESULT_WORTHLESS;
    else
        winner_set_old_aside(&run->winner, &saving);
    runfile_finish(run->file, compose(run, reason->status, summary, &saving), worth, &saving);
    run->winner.output.result = runfile_output(run->file)->result;
    if (failed(&saving))
        fail(err, saving.status, "%s", saving.message);
}

static const stop_reason *reason_for(const search *run, bool complete, double best_lr, const error *err)
{
    if (failed(err))
        return &stop_error;
    if (complete)
        return isnan(best_lr) ? &stop_diverged : &stop_completed;
    return run->out_of_time ? &stop_max_time : &stop_signal;
}

static json_t *conclude(search *run, const text_list *data, bool complete, error *err)
{
    const search_config *config = run->config;
    double best_lr = trial_log_best_lr(&run->log);
    const stop_reason *reason = reason_for(run, complete, best_lr, err);
    json_t *summary = summarise(run, reason->status);
    bool has_winner =
        reason == &stop_completed && winner_write(&run->winner, config, data, best_lr, err) == EASGD_OK;
    if (has_winner)
        json_object_set_new(summary, "config", printable("%s", config->winner));
    if (reason == &stop_diverged)
        fail(err, EASGD_ERR_DIVERGED, "every trial diverged; scale the data, or give lower --rates");
    if (!run->was_finished)
        write_last(run, reason, summary, has_winner, err);
    if (reason == &stop_max_time)
        log_note(run->logs, "the time ran out before there was a winner; --resume goes on from %s",
                 config->out);
    else if (reason == &stop_signal)
        fail(err, EASGD_STOPPED, "stopped after %zu trials; --resume goes on from %s", run->log.trials.count,
             config->out);
    json_object_set_new(summary, "file", printable("%s", config->out));
    json_object_set(summary, "settings", run->options);
    json_object_set_new(summary, "trials", rows_to_json(&run->log.trials));
    return summary;
}

/* On rank 0. Takes up the saved search, and writes the first file unless an earlier one is worth more. */
static void begin(search *run, const problem *data_problem, error *err)
{
    const settings *s = run->config->trial_options;
    archive *saved = runfile_saved(run->file);
    run->options = settings_to_json(s, false);
    run->identity = search_identity(s, data_problem, err);
    run->was_finished = runfile_was_finished(run->file);
    if (saved && search_check_same(s, run->identity, run->file, err) == EASGD_OK &&
        trial_log_read(&run->log, saved, err) == EASGD_OK)
        log_note(run->logs,
                 run->was_finished ? "%s is already finished, with %zu trials"
                                   : "resuming %s, which holds %zu trials",
                 run->config->out, run->log.trials.count);
    runfile_begin(run->file, 0, 0, 0);
    run->counted_until = clock_seconds();
    if (!failed(err) && !run->was_finished && !output_replaces_old(runfile_output(run->file)))
        publish(run, err);
    runfile_wait(run->file, err);
}

easgd_status search_run(const comm *world, settings *s, const text_list *data, const logger *logs,
                        json_t **result, error *err)
{
    search_config config;
    search run = {.config = &config, .logs = logs, .log = trial_log_start(), .started = clock_seconds()};
    problem *data_problem = NULL;
    if (runfile_open(world, s, logs, &run.file, err) == EASGD_OK &&
        search_config_resolve(s, &config, err) == EASGD_OK && world->rank == 0)
        winner_open(&run.winner, &config, runfile_saved(run.file) != NULL, runfile_was_finished(run.file),
                    err);
    if (comm_agree(world, err) == EASGD_OK &&
        problem_prepare(world, s, data, 1, logs, &data_problem, err) == EASGD_OK) {
        stop_begin_work();
        if (world->rank == 0)
            begin(&run, data_problem, err);
    }
    if (comm_agree(world, err) == EASGD_OK) {
        bool complete = run_rounds(world, &run, data_problem, err);
        if (world->rank == 0)
            *result = conclude(&run, data, complete, err);
    }
    problem_free(data_problem);
    trial_log_free(&run.log);
    json_decref(run.options);
    json_decref(run.identity);
    output_close(&run.winner.output, logs);
    runfile_close(run.file);
    return comm_agree(world, err);
}
