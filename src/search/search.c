/* Runs a search round by round. Rank 0 chooses the trials, and keeps their log and the files. */
#include "search/search.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "report/run_view.h"
#include "report/search/variations.h"
#include "report/wording.h"
#include "runfile/runfile.h"
#include "runfile/stop_reason.h"
#include "search/announcement.h"
#include "search/identity.h"
#include "search/scheduler.h"
#include "search/trial_file.h"
#include "search/trial_log.h"
#include "search/winner.h"
#include "train/prepare.h"
#include <math.h>
#include <string.h>

typedef struct search {
    const search_config *config;
    trial_context context;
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

static void add_combinations(search *run, json_t *summary)
{
    const search_config *config = run->config;
    const double *best = trial_log_best(&run->log);
    json_t *names = json_array(), *values = NULL;
    const char *name = NULL;
    json_object_foreach (config->varied.values, name, values)
        json_array_append_new(names, json_string(name));
    json_t *winner =
        best ? json_array_get(config->varied.combinations, (size_t)best[TRIAL_COMBINATION] - 1) : NULL;
    if (config->options->workers > 1)
        json_object_set_new(summary, "workers", json_integer(config->options->workers));
    json_object_del(summary, "fastest_lr");
    json_object_del(summary, "fastest_epoch");
    json_object_update_new(summary,
                           json_pack("{so sO? sf so* sO sO}", "varied", names, "best_options", winner,
                                     "full_trials", trial_log_work(&run->log), "holdout",
                                     config->holdout > 0 ? json_real(config->holdout) : NULL, "combinations",
                                     config->varied.combinations, "failures", run->log.failures));
}

static json_t *summarise(search *run, const char *status)
{
    double now = clock_seconds();
    run->log.seconds += run->was_finished ? 0 : now - run->counted_until;
    run->counted_until = now;
    json_t *summary = trial_log_summary(&run->log, status);
    if (search_varies_options(run->config))
        add_combinations(run, summary);
    return summary;
}

/* NULL after a failure. */
static archive *compose(const search *run, const char *status, json_t *summary, error *err)
{
    bool varies = search_varies_options(run->config);
    json_t *root = varies ? json_pack("{si}", "format_version", VARIED_SEARCH_FORMAT_VERSION) : NULL;
    archive *content =
        runfile_compose(run->file, status, root, run->options, varies ? json_object() : NULL, summary, err);
    archive_put_attributes(content, "/identity", run->identity, err);
    trial_log_put(&run->log, content, err);
    if (failed(err))
        archive_close(content);
    return failed(err) ? NULL : content;
}

static void publish(search *run, error *err)
{
    json_t *summary = summarise(run, "running");
    if (trial_log_has_run(&run->log))
        winner_set_old_aside(&run->winner, err);
    runfile_write(run->file, compose(run, "running", summary, err), false, run->counted_until, err);
    json_decref(summary);
    run->unsaved = false;
}

static void receive(void *self, const trial_result *result, error *err)
{
    search *run = self;
    trial_log_add(&run->log, result, err);
    run->unsaved = trial_log_has_run(&run->log);
}

static bool poll(void *self, double own_work, error *err)
{
    search *run = self;
    const search_config *config = run->config;
    bool varies = search_varies_options(config);
    double best_loss = INFINITY, best_lr = 0;
    for (size_t i = 0; i < run->log.trials.count; i++) {
        const double *trial = series_row(&run->log.trials, i);
        if (trial[TRIAL_LOSS] < best_loss) {
            best_loss = trial[TRIAL_LOSS];
            best_lr = trial[TRIAL_LR];
        }
    }
    double usual = varies ? halving_usual_work(&config->rounds) : strategy_usual_work(&config->rules);
    double fraction = fmin((trial_log_work(&run->log) + own_work) / usual, 0.99);
    if (varies && isfinite(best_loss))
        log_progress(run->logs, fraction, "%zu trials  best loss %.5g", run->log.trials.count, best_loss);
    else if (best_lr > 0)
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
        if (search_varies_options(run->config))
            halving_next(&run->config->rounds, &run->log.trials, run->earlier_trials, &run->round);
        else
            strategy_next(&run->config->rules, &run->log.trials, run->earlier_trials, &run->round);
        missing->count = 0;
        for (size_t i = 0; i < run->round.count; i++) {
            run->round.specs[i].number = run->earlier_trials + i + 1;
            if (!trial_log_has(&run->log, run->round.specs[i].number))
                missing->specs[missing->count++] = run->round.specs[i];
        }
    } while (run->round.count > 0 && missing->count == 0);
}

/* Collective. Whether the search came to its end. */
static bool run_rounds(const comm *world, search *run, error *err)
{
    trial_group group = trial_group_join(world, run->config->workers);
    scheduler_job job = {world, &group, &run->context, run, receive, poll};
    comm_broadcast(world, 0, &run->context.checksum, sizeof run->context.checksum);
    trial_round missing = {0};
    do {
        if (world->rank == 0)
            next_trials(run, &missing);
        comm_broadcast(world, 0, &missing, sizeof missing);
    } while (missing.count > 0 && scheduler_run(&job, &missing, err));
    comm_free(&group.ranks);
    return missing.count == 0;
}

/* The trials are worth keeping whatever has gone wrong. */
static void write_last(search *run, const stop_reason *reason, json_t *summary, bool has_winner, error *err)
{
    error saving = {0};
    job_result worth = has_winner ? RESULT_COMPLETE : RESULT_PARTIAL;
    if (!trial_log_has_run(&run->log) || reason == &stop_diverged)
        worth = RESULT_WORTHLESS;
    else
        winner_set_old_aside(&run->winner, &saving);
    runfile_finish(run->file, compose(run, reason->status, summary, &saving), worth, &saving);
    run->winner.output.result = runfile_output(run->file)->result;
    if (failed(&saving))
        fail(err, saving.status, "%s", saving.message);
}

static const stop_reason *reason_for(const search *run, bool complete, const double *best, const error *err)
{
    if (failed(err))
        return &stop_error;
    if (complete)
        return best ? &stop_completed : &stop_diverged;
    return run->out_of_time ? &stop_max_time : &stop_signal;
}

static json_t *conclude(search *run, const text_list *data, bool complete, error *err)
{
    const search_config *config = run->config;
    const double *best = trial_log_best(&run->log);
    bool all_invalid = complete && !trial_log_has_run(&run->log);
    if (all_invalid)
        fail(err, EASGD_ERR_INPUT, "no combination is valid: %s", member_text(run->log.failures, "1"));
    const stop_reason *reason = reason_for(run, complete, best, err);
    json_t *summary = summarise(run, reason->status);
    bool has_winner =
        reason == &stop_completed && winner_write(&run->winner, config, data, best, err) == EASGD_OK;
    if (has_winner)
        json_object_set_new(summary, "config", printable("%s", config->winner));
    if (reason == &stop_diverged)
        fail(err, EASGD_ERR_DIVERGED, "every trial diverged; scale the data, or give lower %s",
             search_varies_options(config) ? "learning rates" : "--rates");
    if (!run->was_finished)
        write_last(run, reason, summary, has_winner, err);
    /* It holds nothing, and would stand in the way of the mended command. */
    if (all_invalid && !output_replaces_old(runfile_output(run->file)))
        file_remove(config->out);
    if (has_winner)
        trial_files_remove(config->out);
    if (reason == &stop_max_time)
        log_note(run->logs, "the time ran out before there was a winner; --resume goes on from %s",
                 config->out);
    else if (reason == &stop_signal)
        fail(err, EASGD_STOPPED, "stopped after %zu trials; --resume goes on from %s", run->log.trials.count,
             config->out);
    if (all_invalid) {
        json_decref(summary);
        return NULL;
    }
    json_object_set_new(summary, "file", printable("%s", config->out));
    json_object_set(summary, "settings", run->options);
    json_object_set_new(summary, "trials", rows_to_json(&run->log.trials));
    variations_describe(summary);
    return summary;
}

/* On rank 0. Takes up the saved search, and writes the first file unless an earlier one is worth more. */
static void begin(search *run, error *err)
{
    const settings *s = run->config->options;
    archive *saved = runfile_saved(run->file);
    run->options = search_config_stored(run->config);
    run->identity = search_identity(&run->context, err);
    run->context.checksum = search_checksum(run->options, run->identity, err);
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

/* Collective, and agrees on err. */
static easgd_status load_data(const comm *world, settings *s, search_config *config, const text_list *data,
                              search *run, error *err)
{
    trial_context *context = &run->context;
    if (search_varies_options(config)) {
        if (views_open(world, config, data, run->logs, &context->views, err) == EASGD_OK &&
            !runfile_was_finished(run->file))
            announce_search(config, &context->views, world->size, run->logs);
    } else {
        problem_prepare(world, s, data, 1, run->logs, &context->prepared, err);
        s->has.lr = false; /* each trial has its own */
    }
    const problem *rows = context->prepared ? context->prepared : context->views.first;
    run->log.log_scale = rows && dataset_schema(rows->data)->labels == LABELS_TARGETS;
    return err->status;
}

easgd_status search_run(const comm *world, settings *s, const text_list *data, const logger *logs,
                        json_t **result, error *err)
{
    search_config config = {0};
    search run = {.config = &config,
                  .context.config = &config,
                  .logs = logs,
                  .log = trial_log_start(),
                  .started = clock_seconds()};
    if (runfile_open(world, s, logs, &run.file, err) == EASGD_OK &&
        search_config_resolve(s, run.file, world->size, &config, err) == EASGD_OK && world->rank == 0)
        winner_open(&run.winner, &config, runfile_saved(run.file) != NULL, runfile_was_finished(run.file),
                    err);
    if (comm_agree(world, err) == EASGD_OK && load_data(world, s, &config, data, &run, err) == EASGD_OK) {
        stop_begin_work();
        if (world->rank == 0)
            begin(&run, err);
    }
    if (comm_agree(world, err) == EASGD_OK) {
        bool complete = run_rounds(world, &run, err);
        if (world->rank == 0)
            *result = conclude(&run, data, complete, err);
    }
    problem_free(run.context.prepared);
    views_close(&run.context.views);
    trial_log_free(&run.log);
    json_decref(run.options);
    json_decref(run.identity);
    output_close(&run.winner.output, logs);
    runfile_close(run.file);
    search_config_free(&config);
    return comm_agree(world, err);
}
