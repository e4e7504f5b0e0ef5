/* Runs a search round by round. Rank 0 plans, and keeps the logbook and the files. */
#include "search/search.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "report/record.h"
#include "report/wording.h"
#include "search/crew.h"
#include "search/logbook.h"
#include "search/winner.h"
#include <math.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 20 };

typedef struct search {
    settings *options;
    const listener *audience;
    strategy rules;
    logbook book;
    claim hold;
    size_t planned;    /* trials in the rounds before this one */
    trial_round round; /* all of this round, with the trials that the logbook has already */
    double started, counted_until, next_save;
    bool unsaved, out_of_time;
} search;

static void choose_files(settings *s)
{
    CHOOSE_TEXT(s, out, "search.h5");
    char winner[OPTION_TEXT_SIZE + 16];
    size_t stem = strlen(s->out) - (text_ends_with(s->out, ".h5") ? strlen(".h5") : 0);
    snprintf(winner, sizeof winner, "%.*s.best.yaml", (int)stem, s->out);
    CHOOSE_TEXT(s, winner, winner);
}

static void open_files(search *run, error *err)
{
    const settings *s = run->options;
    if (strcmp(s->out, s->winner) == 0)
        fail(err, EASGD_ERR_INPUT, "--out and --winner both name %s", s->out);
    if (failed(err) || file_check_output(s->out, s->force || s->resume, err) != EASGD_OK ||
        claim_take(&run->hold, s->out, err) != EASGD_OK)
        return;
    bool resuming = s->resume && file_exists(s->out);
    if (resuming)
        logbook_read(&run->book, s->out, err);
    file_check_output(s->winner, s->force || resuming, err);
}

/* Collective. */
static easgd_status inherit_settings(const comm *world, search *run, error *err)
{
    if (comm_broadcast_json(world, 0, &run->book.settings, err) == EASGD_OK && run->book.settings)
        settings_inherit(run->options, run->book.settings, err);
    return comm_agree(world, err);
}

/* Refuses the first member of `now` that the saved search does not share. */
static void require_same(const char *path, json_t *saved, json_t *now, error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (now, key, value) {
        json_t *before = json_object_get(saved, key);
        if (json_equal(value, before) || (!before && json_is_null(value)))
            continue;
        json_t *was = value_wording(before), *is = value_wording(value);
        fail(err, EASGD_ERR_INPUT,
             "cannot resume %s: %s was %s and is now %s; --force without --resume starts over", path, key,
             json_string_value(was), json_string_value(is));
        json_decref(was);
        json_decref(is);
    }
}

/* Data may move, since its identity is checked. */
static bool shapes_trials(const char *key, error *err)
{
    static const char *const exempt[] = {"data", "labels", "validate", "memory", "deterministic"};
    for (size_t i = 0; i < COUNT_OF(exempt); i++)
        if (strcmp(key, exempt[i]) == 0)
            return false;
    const option_row *row = option_find(FOR_SEARCH, key, err);
    return row && !row->momentary;
}

/* Trials compare only if all that shapes them is the same. */
static void record_problem(search *run, const problem *task, error *err)
{
    json_t *all = settings_to_json(run->options, false), *shaping = json_object(), *value = NULL;
    const char *key = NULL;
    json_object_foreach (all, key, value)
        if (shapes_trials(key, err))
            json_object_set(shaping, key, value);
    if (run->book.settings) {
        require_same(run->options->out, run->book.identity, problem_identity(task), err);
        require_same(run->options->out, run->book.settings, shaping, err);
        tell(run->audience, "resuming %s, which holds %zu trials", run->options->out, run->book.trials.count);
    }
    json_decref(shaping);
    json_decref(run->book.settings);
    json_decref(run->book.identity);
    run->book.settings = all;
    run->book.identity = json_incref(problem_identity(task));
}

static json_t *summarise(search *run, const char *status)
{
    double now = clock_seconds();
    run->book.seconds += now - run->counted_until;
    run->counted_until = now;
    return logbook_summary(&run->book, status);
}

static void save(search *run, error *err)
{
    json_t *summary = summarise(run, "running");
    logbook_publish(&run->book, summary, run->options->out, err);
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
    logbook_add(&run->book, run->planned + place + 1, result, err);
    run->unsaved = true;
}

static bool watch(void *self, double own_work, error *err)
{
    search *run = self;
    const settings *s = run->options;
    double work = own_work, best_loss = INFINITY, best_lr = 0;
    for (size_t i = 0; i < run->book.trials.count; i++) {
        const double *trial = series_row(&run->book.trials, i);
        work += trial[TRIAL_SHORT] > 0 ? 1.0 / SHORT_DIVISOR : 1;
        if (trial[TRIAL_LOSS] < best_loss) {
            best_loss = trial[TRIAL_LOSS];
            best_lr = trial[TRIAL_LR];
        }
    }
    double fraction = fmin(work / strategy_usual_work(&run->rules), 0.99);
    if (best_lr > 0)
        tell_progress(run->audience, fraction, "%zu trials  best lr %g  loss %.5g", run->book.trials.count,
                      best_lr, best_loss);
    else
        tell_progress(run->audience, fraction, "%zu trials", run->book.trials.count);
    if (run->unsaved && clock_seconds() >= run->next_save && !failed(err))
        save(run, err);
    run->out_of_time = s->has.max_time && clock_seconds() - run->started >= s->max_time;
    return run->out_of_time;
}

/* Moves on to the first round that lacks results, and orders those. A resumed search so retraces its plan. */
static void next_orders(search *run, trial_round *missing)
{
    do {
        run->planned += run->round.count;
        strategy_next(&run->rules, &run->book.trials, run->planned, &run->round);
        missing->count = 0;
        for (size_t i = 0; i < run->round.count; i++)
            if (!logbook_has(&run->book, run->planned + i + 1))
                missing->orders[missing->count++] = run->round.orders[i];
    } while (run->round.count > 0 && missing->count == 0);
}

/* Collective. Whether the search came to its end. */
static bool run_rounds(const comm *world, search *run, problem *task, error *err)
{
    crew_job job = {world, task, run->options, run, receive, watch};
    trial_round missing = {0};
    do {
        if (world->rank == 0)
            next_orders(run, &missing);
        comm_broadcast(world, 0, &missing, sizeof missing);
    } while (missing.count > 0 && crew_run(&job, &missing, err));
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
    } else if (complete && winner_write(s, data, best, s->winner, err) == EASGD_OK) {
        json_object_set_new(summary, "config", printable("%s", s->winner));
    }
    /* The trials are worth keeping whatever has gone wrong. */
    error saving = {0};
    if (logbook_publish(&run->book, summary, s->out, &saving) != EASGD_OK)
        fail(err, saving.status, "%s", saving.message);
    if (!complete && run->out_of_time)
        tell(run->audience, "the time ran out before there was a winner; --resume goes on from %s", s->out);
    else if (!complete)
        fail(err, EASGD_STOPPED, "stopped after %zu trials; --resume goes on from %s", run->book.trials.count,
             s->out);
    json_object_set_new(summary, "file", printable("%s", s->out));
    json_object_set(summary, "settings", run->book.settings);
    json_object_set_new(summary, "trials", rows_to_json(&run->book.trials));
    return summary;
}

/* Collective. */
static easgd_status prepare(const comm *world, search *run, const text_list *data, problem **task, error *err)
{
    settings *s = run->options;
    choose_files(s);
    if (strategy_read(s, &run->rules, err) == EASGD_OK && world->rank == 0)
        open_files(run, err);
    if (inherit_settings(world, run, err) != EASGD_OK)
        return err->status;
    strategy_read(s, &run->rules, err);
    CHOOSE_TEXT(s, optimizer, "adam");
    if (!s->has.steps)
        CHOOSE(s, epochs, DEFAULT_EPOCHS);
    if (problem_prepare(world, s, data, 1, run->audience, task, err) == EASGD_OK && world->rank == 0)
        record_problem(run, *task, err);
    run->counted_until = clock_seconds();
    if (!failed(err) && world->rank == 0)
        save(run, err);
    /* The winner of a search that has just been overwritten must not pass for this one's. */
    if (!failed(err) && world->rank == 0 && run->book.trials.count == 0)
        file_remove(s->winner);
    return comm_agree(world, err);
}

easgd_status search_run(const comm *world, settings *s, const text_list *data, const listener *audience,
                        json_t **result, error *err)
{
    search run = {.options = s, .audience = audience, .book = logbook_start(), .started = clock_seconds()};
    problem *task = NULL;
    if (prepare(world, &run, data, &task, err) == EASGD_OK) {
        bool complete = run_rounds(world, &run, task, err);
        if (world->rank == 0)
            *result = conclude(&run, data, complete, err);
    }
    problem_free(task);
    logbook_free(&run.book);
    claim_release(&run.hold);
    return comm_agree(world, err);
}
