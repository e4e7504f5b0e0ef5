/* Runs a search round by round. Rank 0 plans, and keeps the logbook and the files. */
#include "search/search.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "report/run_view.h"
#include "report/wording.h"
#include "search/files.h"
#include "search/identity.h"
#include "search/scheduler.h"
#include <math.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 20 };

typedef struct search {
    settings *options;
    const logger *logs;
    strategy rules;
    trial_log log;
    search_files files;
    size_t earlier_trials; /* trials in the rounds before this one */
    trial_round round;     /* all of this round, with the trials that the logbook has already */
    double started, counted_until, next_save;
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

/* Collective. */
static easgd_status inherit_settings(const comm *world, search *run, error *err)
{
    if (comm_broadcast_json(world, 0, &run->log.settings, err) == EASGD_OK && run->log.settings)
        settings_inherit(run->options, run->log.settings, err);
    return comm_agree(world, err);
}

static void record_problem(search *run, const problem *data_problem, error *err)
{
    json_t *all = settings_to_json(run->options, false),
           *identity = search_identity(run->options, data_problem, err);
    if (run->log.settings && search_check_same(run->options, &run->log, identity, err) == EASGD_OK)
        log_note(run->logs,
                 run->files.finished ? "%s is already finished, with %zu trials"
                                     : "resuming %s, which holds %zu trials",
                 run->options->out, run->log.trials.count);
    json_decref(run->log.settings);
    json_decref(run->log.identity);
    run->log.settings = all;
    run->log.identity = identity;
}

static json_t *summarise(search *run, const char *status)
{
    double now = clock_seconds();
    run->log.seconds += run->files.finished ? 0 : now - run->counted_until;
    run->counted_until = now;
    return trial_log_summary(&run->log, status);
}

static void save(search *run, error *err)
{
    json_t *summary = summarise(run, "running");
    search_files_save(&run->files, &run->log, summary, err);
    json_decref(summary);
    run->next_save = clock_seconds() + 50 * (clock_seconds() - run->counted_until);
    run->unsaved = false;
}

static void receive(void *self, const trial_result *result, error *err)
{
    search *run = self;
    size_t place = 0;
    while (place + 1 < run->round.count && run->round.orders[place].lr != result->row[TRIAL_LR])
        place++;
    trial_log_add(&run->log, run->earlier_trials + place + 1, result, err);
    run->unsaved = true;
}

static bool poll(void *self, double own_work, error *err)
{
    search *run = self;
    const settings *s = run->options;
    double work = own_work, best_loss = INFINITY, best_lr = 0;
    for (size_t i = 0; i < run->log.trials.count; i++) {
        const double *trial = series_row(&run->log.trials, i);
        work += trial[TRIAL_SHORT] > 0 ? 1.0 / SHORT_DIVISOR : 1;
        if (trial[TRIAL_LOSS] < best_loss) {
            best_loss = trial[TRIAL_LOSS];
            best_lr = trial[TRIAL_LR];
        }
    }
    double fraction = fmin(work / strategy_usual_work(&run->rules), 0.99);
    if (best_lr > 0)
        log_progress(run->logs, fraction, "%zu trials  best lr %g  loss %.5g", run->log.trials.count, best_lr,
                     best_loss);
    else
        log_progress(run->logs, fraction, "%zu trials", run->log.trials.count);
    if (run->unsaved && clock_seconds() >= run->next_save && !failed(err))
        save(run, err);
    run->out_of_time = s->has.max_time && clock_seconds() - run->started >= s->max_time;
    return run->out_of_time;
}

/* Moves on to the first round that lacks results, and orders those. A resumed search so retraces its plan. */
static void next_orders(search *run, trial_round *missing)
{
    do {
        run->earlier_trials += run->round.count;
        strategy_next(&run->rules, &run->log.trials, run->earlier_trials, &run->round);
        missing->count = 0;
        for (size_t i = 0; i < run->round.count; i++)
            if (!trial_log_has(&run->log, run->earlier_trials + i + 1))
                missing->orders[missing->count++] = run->round.orders[i];
    } while (run->round.count > 0 && missing->count == 0);
}

/* Collective. Whether the search came to its end. */
static bool run_rounds(const comm *world, search *run, problem *data_problem, error *err)
{
    scheduler_job job = {world, data_problem, run->options, run, receive, poll};
    trial_round missing = {0};
    do {
        if (world->rank == 0)
            next_orders(run, &missing);
        comm_broadcast(world, 0, &missing, sizeof missing);
    } while (missing.count > 0 && scheduler_run(&job, &missing, err));
    return missing.count == 0;
}

static json_t *conclude(search *run, const text_list *data, bool complete, error *err)
{
    const settings *s = run->options;
    json_t *summary = summarise(run, failed(err) ? "failed" : complete ? "finished" : "stopped");
    double best = member_number(summary, "best_lr");
    if (complete && isnan(best)) {
        json_object_set_new(summary, "status", json_string("diverged"));
        fail(err, EASGD_ERR_DIVERGED, "every trial diverged; scale the data, or give lower --rates");
    } else if (complete && search_files_save_winner(&run->files, data, best, err) == EASGD_OK) {
        json_object_set_new(summary, "config", printable("%s", s->winner));
    }
    /* The trials are worth keeping whatever has gone wrong. */
    error saving = {0};
    if (search_files_save(&run->files, &run->log, summary, &saving) != EASGD_OK)
        fail(err, saving.status, "%s", saving.message);
    if (!complete && run->out_of_time)
        log_note(run->logs, "the time ran out before there was a winner; --resume goes on from %s", s->out);
    else if (!complete)
        fail(err, EASGD_STOPPED, "stopped after %zu trials; --resume goes on from %s", run->log.trials.count,
             s->out);
    json_object_set_new(summary, "file", printable("%s", s->out));
    json_object_set(summary, "settings", run->log.settings);
    json_object_set_new(summary, "trials", rows_to_json(&run->log.trials));
    return summary;
}

/* Collective. */
static easgd_status prepare(const comm *world, search *run, const text_list *data, problem **data_problem,
                            error *err)
{
    settings *s = run->options;
    if (strategy_read(s, &run->rules, err) == EASGD_OK && world->rank == 0)
        search_files_open(&run->files, s, &run->log, err);
    if (inherit_settings(world, run, err) != EASGD_OK)
        return err->status;
    strategy_read(s, &run->rules, err);
    CHOOSE_TEXT(s, optimizer, "adam");
    if (!s->has.steps)
        CHOOSE(s, epochs, DEFAULT_EPOCHS);
    if (problem_prepare(world, s, data, 1, run->logs, data_problem, err) == EASGD_OK && world->rank == 0)
        record_problem(run, *data_problem, err);
    run->counted_until = clock_seconds();
    stop_begin_work();
    if (!failed(err) && world->rank == 0)
        save(run, err);
    return comm_agree(world, err);
}

easgd_status search_run(const comm *world, settings *s, const text_list *data, const logger *logs,
                        json_t **result, error *err)
{
    search run = {.options = s, .logs = logs, .log = trial_log_start(), .started = clock_seconds()};
    problem *data_problem = NULL;
    if (prepare(world, &run, data, &data_problem, err) == EASGD_OK) {
        bool complete = run_rounds(world, &run, data_problem, err);
        if (world->rank == 0)
            *result = conclude(&run, data, complete, err);
    }
    problem_free(data_problem);
    trial_log_free(&run.log);
    search_files_close(&run.files, logs);
    return comm_agree(world, err);
}
