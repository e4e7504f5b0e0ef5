/* Resolving a search's options. */
#include "search/config.h"

#include "base/memory.h"
#include "engine/progress.h"
#include "options/value.h"
#include <math.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 20 };

static const double DEFAULT_HOLDOUT = 0.2;

/* The options that mean nothing to one worker. */
static const char *const of_several_workers[] = {"method", "center",    "alpha",        "rho",
                                                 "tau",    "transport", "exchange_bits"};

static void refuse_without_vary(const settings *s, error *err)
{
    static const char *const names[] = {"trials", "workers",  "method",       "center", "alpha",   "rho",
                                        "tau",    "patience", "stop-holdout", "refine", "ensemble"};
    if (s->given.lr)
        fail(err, EASGD_ERR_INPUT,
             "the option 'lr' does not apply to a search of learning rates; see --rates, or --vary other "
             "options");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (settings_given(s, option_find(FOR_SEARCH, names[i], err)))
            fail(err, EASGD_ERR_INPUT, "the option '%s' does not apply to a search without --vary", names[i]);
}

static easgd_status resolve_rates(settings *s, search_config *out, error *err)
{
    refuse_without_vary(s, err);
    CHOOSE_TEXT(s, optimizer, "adam");
    if (!s->has.steps)
        CHOOSE(s, epochs, DEFAULT_EPOCHS);
    return failed(err) ? err->status : strategy_read(s, &out->rules, err);
}

/* JSON leaves out text that is not UTF-8. */
static bool is_whole(const settings *s, const option_row *row, json_t *value)
{
    const text_list *list = (const void *)((const char *)s + row->offset);
    return value && (!option_repeats(row) || !json_is_array(value) || json_array_size(value) == list->count);
}

/* A resumed search inherits values, but train's choices also depend on which of them the user gave. */
static json_t *shared_options(const settings *s, const runfile *file, error *err)
{
    json_t *values = settings_to_json(s, false), *shared = json_object();
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        json_t *value = json_object_get(values, option_key(row));
        bool given = settings_given(s, row) || (value && runfile_given(file, option_key(row)));
        if (!given || row->momentary || !(row->commands & FOR_TRAIN))
            continue;
        if (!is_whole(s, row, value))
            fail(err, EASGD_ERR_INPUT, "%s: a config cannot hold text that is not UTF-8", option_key(row));
        json_object_set(shared, option_key(row), value);
    }
    json_decref(values);
    json_object_set_new(shared, "deterministic", json_true());
    return shared;
}

static void check_varied(const settings *s, const search_config *config, error *err)
{
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (config->varied.values, name, values)
        if (json_object_get(config->shared, name) && !option_repeats(option_find(FOR_TRAIN, name, err)))
            fail(err, EASGD_ERR_INPUT, "%s is both given a value and varied; drop one of them", name);
    if (json_object_get(config->varied.values, "seed") && s->validate.count == 0)
        fail(err, EASGD_ERR_INPUT,
             "seed cannot be varied without --validate: it chooses the rows that are held out");
    if (s->given.rates)
        fail(err, EASGD_ERR_INPUT, "--rates does not go with --vary; write --vary lr=%.100s", s->rates);
}

/* A finished search runs no trial, so any number of ranks will do for it. */
static void choose_workers(settings *s, int ranks, bool finished, search_config *config, error *err)
{
    const char *varied = NULL;
    bool wanted = false;
    for (size_t i = COUNT_OF(of_several_workers); i-- > 0;) {
        varied =
            json_object_get(config->varied.values, of_several_workers[i]) ? of_several_workers[i] : varied;
        wanted |= json_object_get(config->shared, of_several_workers[i]) != NULL;
    }
    wanted &= !s->has.method || strcmp(s->method, "sgd") != 0;
    CHOOSE(s, workers, varied || wanted ? workers_among(ranks) : 1);
    config->workers = finished ? 1 : (int)s->workers;
    if (varied && s->workers == 1)
        fail(err, EASGD_ERR_INPUT,
             "varying %s needs trials of several workers; start at least 3 ranks, as in mpirun -np 3%s",
             varied, s->given.workers ? ", and raise --workers" : "");
    else if (config->workers > 1 && config->workers >= ranks)
        fail(err, EASGD_ERR_INPUT, "each trial has %d workers, which takes %d ranks, but there %s %d",
             config->workers, config->workers + 1, ranks == 1 ? "is" : "are", ranks);
}

static easgd_status resolve_options(settings *s, const runfile *file, int ranks, search_config *out,
                                    error *err)
{
    if (space_read(s, &out->varied, err) != EASGD_OK)
        return err->status;
    out->rounds = (halving){json_array_size(out->varied.combinations), strcmp(s->strategy, "grid") == 0};
    out->shared = shared_options(s, file, err);
    json_t *given = json_object_get(out->shared, "holdout");
    if (s->validate.count == 0 && json_number_value(given) == 0) {
        out->holdout = DEFAULT_HOLDOUT;
        s->holdout = given ? 0 : out->holdout; /* a resume compares it with what the user gives */
        json_object_set_new(out->shared, "holdout", json_real(out->holdout));
    }
    check_varied(s, out, err);
    choose_workers(s, ranks, runfile_was_finished(file), out, err);
    return err->status;
}

easgd_status search_config_resolve(settings *s, const runfile *file, int ranks, search_config *out,
                                   error *err)
{
    *out = (search_config){.out = s->out,
                           .winner = s->winner,
                           .force = s->force,
                           .resume = s->resume,
                           .max_time = s->has.max_time ? s->max_time : INFINITY,
                           .options = s,
                           .workers = 1};
    return s->vary.count > 0 ? resolve_options(s, file, ranks, out, err) : resolve_rates(s, out, err);
}

void search_config_free(search_config *config)
{
    space_free(&config->varied);
    json_decref(config->shared);
    config->shared = NULL;
}

void search_config_combine(const search_config *config, size_t combination, settings *out, error *err)
{
    json_t *own = json_object(), *value = NULL;
    const char *name = NULL;
    json_object_foreach (json_array_get(config->varied.combinations, combination - 1), name, value)
        if (!json_is_string(value) || strcmp(json_string_value(value), "auto") != 0)
            json_object_set(own, name, value);
    settings_start(out, FOR_TRAIN);
    settings_set_json(out, config->shared, err);
    settings_set_json(out, own, err);
    json_decref(own);
}

json_t *search_config_stored(const search_config *config)
{
    json_t *stored = settings_to_json(config->options, false);
    /* A resume fills these in as for a file that is older than they are, but a trial may choose its own. */
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (config->shared && row->implied && row->automatic) {
            json_object_del(stored, option_key(row));
            json_object_set(stored, option_key(row), json_object_get(config->shared, option_key(row)));
        }
    }
    return stored;
}
