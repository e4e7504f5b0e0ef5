/* Finds the settings that differ between runs and bear on their results. */
#include "report/comparison/differences.h"

#include "base/memory.h"
#include "options/settings.h"
#include "report/comparison/groups.h"
#include "report/wording.h"
#include <string.h>

/* Beside the momentary options, these say only what is recorded and how the rows are held. */
static const char *const incidental[] = {"memory", "trace_parameters", "export", "standard_errors"};

/* These matter only to a user who sets them. */
static const char *const minor[] = {"eval_every", "window", "transport", "stop_holdout"};

static const char *const data_paths[] = {"data", "labels", "validate"};

#define IS_AMONG(names, key) (text_find(names, COUNT_OF(names), key) < COUNT_OF(names))

static int command_of(const run_view *run)
{
    const char *name = member_text(run->root, "command");
    return strcmp(name, "solve") == 0    ? FOR_SOLVE
           : strcmp(name, "search") == 0 ? FOR_SEARCH
           : strcmp(name, "train") == 0  ? FOR_TRAIN
                                         : FOR_LIBRARY;
}

static bool same_value(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    return a == b || json_equal(a, b);
}

/* Solves and searches do not store what was given. A value must have been, if it is neither the preset nor
 * one that could have been chosen. */
static bool was_given(const run_view *run, const option_row *row, const char *key, json_t *presets)
{
    if (run->given)
        return list_holds(run->given, key);
    return row && !row->automatic &&
           !same_value(json_object_get(run->settings, key), json_object_get(presets, key));
}

/* A new object with a run's settings, and what else a user varies. Adds the keys that were given to a set. */
static json_t *settings_of(const run_view *run, json_t *given)
{
    settings fresh;
    settings_start(&fresh, command_of(run));
    json_t *presets = settings_to_json(&fresh, false), *value = NULL;
    json_t *workers = json_object_get(run->root, json_object_get(run->root, "ranks") ? "ranks" : "workers");
    json_t *kept =
        json_pack("{s:O*, s:O*}", "command", json_object_get(run->root, "command"), "workers", workers);
    const char *key = NULL;
    json_object_foreach (run->settings, key, value) {
        const option_row *row = option_find(fresh.command, key, &(error){0});
        if ((row && row->momentary) || IS_AMONG(incidental, key))
            continue;
        json_object_set(kept, key, value);
        if (was_given(run, row, key, presets))
            json_object_set_new(given, key, json_true());
    }
    /* The results of a search are those of its winner. */
    json_object_update_new(kept, json_pack("{s:O*}", "lr", json_object_get(run->summary, "best_lr")));
    json_object_update(kept, json_object_get(run->summary, "best_options"));
    json_object_update_new(kept, json_pack("{s:O*}", "l2", json_object_get(run->summary, "l2")));
    json_decref(presets);
    settings_free(&fresh);
    return kept;
}

/* An option that one run lacks mostly follows from another difference, as beta1 does from the optimizer. So
 * its absence counts only against a value that was given. */
static bool differs(const json_t *all, const char *key, bool absence_counts)
{
    const json_t *first = NULL;
    bool absent = false;
    for (size_t r = 0; r < json_array_size(all); r++) {
        const json_t *value = json_object_get(json_array_get(all, r), key);
        if (first && value && !same_value(first, value))
            return true;
        first = first ? first : value;
        absent = absent || !value;
    }
    return absent && absence_counts && !json_is_false(first);
}

/* A new array of objects with only the listed members. */
static json_t *select_members(const json_t *all, const json_t *given, const json_t *chosen)
{
    json_t *selected = json_array(), *value = NULL;
    const char *key = NULL;
    for (size_t r = 0; r < json_array_size(all); r++) {
        json_array_append_new(selected, json_object());
        json_object_foreach (json_array_get(all, r), key, value)
            if (list_holds(given, key) || list_holds(chosen, key))
                json_object_set(json_array_get(selected, r), key, value);
    }
    return selected;
}

/* A new set of all the runs' keys. These come first, as they explain most other differences. */
static json_t *ordered_keys(const json_t *all)
{
    static const char *const leading[] = {"command",   "data", "target", "model", "hidden", "layers",
                                          "optimizer", "lr",   "batch",  "l2",    "method", "workers"};
    json_t *keys = json_object();
    for (size_t i = 0; i < COUNT_OF(leading); i++)
        json_object_set_new(keys, leading[i], json_true());
    for (size_t r = 0; r < json_array_size(all); r++)
        json_object_update_missing(keys, json_array_get(all, r));
    return keys;
}

json_t *differing_settings(const run_view *runs, size_t count)
{
    json_t *all = json_array(), *set_by_user = json_object(), *given = json_array(), *chosen = json_array();
    bool one_data = true;
    for (size_t r = 0; r < count; r++) {
        json_array_append_new(all, settings_of(&runs[r], set_by_user));
        one_data = one_data && same_data(runs, &runs[r]);
    }
    json_t *keys = ordered_keys(all), *unused = NULL;
    const char *key = NULL;
    json_object_foreach (keys, key, unused) {
        bool is_option = strcmp(key, "command") != 0 && strcmp(key, "workers") != 0;
        bool is_given = json_object_get(set_by_user, key) != NULL;
        if (differs(all, key, is_given) && !(one_data && IS_AMONG(data_paths, key)) &&
            (is_given || !IS_AMONG(minor, key)))
            json_array_append_new(is_given || !is_option ? given : chosen, json_string(key));
    }
    json_t *values = select_members(all, given, chosen);
    json_decref(keys);
    json_decref(set_by_user);
    json_decref(all);
    return json_pack("{s:o, s:o, s:o}", "given", given, "chosen", chosen, "values", values);
}
