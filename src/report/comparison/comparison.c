/* Gathers the runs' results, marks the best, and words the table. */
#include "report/comparison/comparison.h"

#include "base/memory.h"
#include "report/comparison/differences.h"
#include "report/comparison/groups.h"
#include "report/overview.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

typedef struct result_column {
    const char *key, *heading;
    int digits;
    int better;       /* 1 if higher is, -1 if lower is, 0 if there is no best */
    bool of_training; /* it is no ground for choosing a run that has validation figures */
} result_column;

static const result_column result_columns[] = {
    {"epochs", "epochs run", 4, 0, false},
    {"seconds", "time (s)", 3, 0, false},
    {"residual_norm", "residual norm", 6, -1, false},
    {"train_loss", "training loss", 5, -1, true},
    {"train_rmse", "training RMSE", 5, -1, true},
    {"validation_loss", "validation loss", 5, -1, false},
    {"validation_rmse", "validation RMSE", 5, -1, false},
    {"validation_accuracy", "validation accuracy", 4, 1, false},
};

/* Results that are this close, for their size, are both the best. */
static const double TIE = 1e-7;

static void put_result(json_t *results, const char *key, json_t *value)
{
    if (json_is_number(value))
        json_object_set(results, key, value);
}

/* Those of the best trial. */
static void put_search_results(const run_view *run, json_t *results)
{
    for (size_t i = 0; i < run->trials.count; i++) {
        json_t *trial = row_to_json(&run->trials, i);
        for (size_t c = 0; member_number(trial, "loss_rank") == 1 && c < COUNT_OF(result_columns); c++)
            put_result(results, result_columns[c].key, json_object_get(trial, result_columns[c].key));
        json_decref(trial);
    }
}

static json_t *results_of(const run_view *run)
{
    static const char *const times[] = {"train_seconds", "solve_seconds", "search_seconds"};
    json_t *figures = overview(run), *results = json_object();
    /* The losses that such a run stores are those of an earlier center. */
    bool broken = strcmp(run->status, "diverged") == 0 || strcmp(run->status, "failed") == 0;
    bool solves = json_object_get(figures, "residual_norm") != NULL;
    for (const result_column *c = result_columns; c < result_columns + COUNT_OF(result_columns); c++)
        if (!(broken && c->better) && !(solves && c->of_training))
            put_result(results, c->key, json_object_get(figures, c->key));
    put_search_results(run, results);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        put_result(results, "seconds", json_object_get(figures, times[i]));
    json_decref(figures);
    return results;
}

/* The result with which a run competes, so that higher is better. NaN if it does not: the figures of an
 * unfinished run are of a sample. */
static double merit(const json_t *run, const result_column *column)
{
    const json_t *results = json_object_get(run, "results");
    if (!column->better || strcmp(member_text(run, "status"), "finished") != 0 ||
        (column->of_training && json_object_get(results, "validation_loss")))
        return NAN;
    return column->better * member_number(results, column->key);
}

/* Returns whether any run had a rival. The best must beat one, so nothing is marked where all tie. */
static bool mark_best(json_t *runs, const size_t *groups, const result_column *column)
{
    bool contested = false;
    for (size_t r = 0; r < json_array_size(runs); r++) {
        double own = merit(json_array_get(runs, r), column);
        bool wins = false, loses = false;
        for (size_t other = 0; other < json_array_size(runs); other++) {
            if (other == r || groups[other] != groups[r])
                continue;
            double lead = own - merit(json_array_get(runs, other), column);
            contested = contested || !isnan(lead);
            wins = wins || lead > TIE * fabs(own);
            loses = loses || lead < -TIE * fabs(own);
        }
        if (wins && !loses)
            json_array_append_new(json_object_get(json_array_get(runs, r), "best"), json_string(column->key));
    }
    return contested;
}

static bool seeds_split_rows(const run_view *runs, size_t count)
{
    for (const run_view *run = runs + 1; run < runs + count; run++)
        if (member_number(run->settings, "holdout") > 0 && member_number(runs->settings, "holdout") > 0 &&
            member_number(run->settings, "seed") != member_number(runs->settings, "seed"))
            return true;
    return false;
}

static json_t *rank_runs(const run_view *runs, size_t count, const size_t *groups, json_t *list)
{
    bool contested = false, marked = false, one_group = true;
    for (size_t c = 0; c < COUNT_OF(result_columns); c++)
        contested |= mark_best(list, groups, &result_columns[c]);
    for (size_t r = 0; r < count; r++) {
        marked = marked || json_array_size(json_object_get(json_array_get(list, r), "best")) > 0;
        one_group = one_group && groups[r] == 1;
    }
    json_t *notes = json_array();
    if (marked)
        json_array_append_new(
            notes, json_string(one_group ? "* marks the best of the finished runs."
                                         : "* marks the best of a group: runs scored on the same rows by the "
                                           "same loss."));
    else if (!contested && count > 1)
        json_array_append_new(notes, json_string("None is marked best: no two finished runs are known to "
                                                 "share their rows and their loss."));
    if (!one_group && seeds_split_rows(runs, count))
        json_array_append_new(notes,
                              json_string("Each --seed gives --holdout other rows; --validate keeps them."));
    return notes;
}

json_t *comparison(const run_view *runs, size_t count, error *err)
{
    size_t *groups = allocate(count, sizeof *groups, err);
    if (!groups)
        return NULL;
    comparable_groups(runs, count, groups);
    json_t *compared = differing_settings(runs, count), *list = json_array();
    for (size_t r = 0; r < count; r++)
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:o, s:I, s:O, s:o, s:[]}", "file", printable("%s", runs[r].path),
                            "name", printable("%s", runs[r].label), "status", printable("%s", runs[r].status),
                            "group", (json_int_t)groups[r], "settings",
                            json_array_get(json_object_get(compared, "values"), r), "results",
                            results_of(&runs[r]), "best"));
    json_object_del(compared, "values");
    json_object_set_new(compared, "notes", rank_runs(runs, count, groups, list));
    json_object_set_new(compared, "runs", list);
    free(groups);
    return compared;
}

/* A run's member, or one of its object `within`. */
static json_t *value_in(const json_t *run, const char *within, const char *key)
{
    return json_object_get(within ? json_object_get(run, within) : run, key);
}

static bool any_has(const json_t *runs, const char *within, const char *key)
{
    for (size_t r = 0; r < json_array_size(runs); r++)
        if (value_in(json_array_get(runs, r), within, key))
            return true;
    return false;
}

/* Takes over the heading. `result` is NULL unless the column is one of those. */
static json_t *column_of(const json_t *runs, const char *part, json_t *heading, const char *within,
                         const char *key, const result_column *result)
{
    json_t *cells = json_array(), *best = json_array();
    bool numeric = true;
    for (size_t r = 0; r < json_array_size(runs); r++) {
        const json_t *run = json_array_get(runs, r);
        json_t *value = value_in(run, within, key);
        double number = json_number_value(value);
        bool rounds = result && value && fabs(number) < pow(10, result->digits) - 1;
        numeric = numeric && (!value || json_is_number(value));
        json_array_append_new(cells,
                              rounds ? printable("%.*g", result->digits, number) : value_wording(value));
        json_array_append_new(best, json_boolean(result && list_holds(json_object_get(run, "best"), key)));
    }
    return json_pack("{s:o, s:s, s:b, s:o, s:o}", "heading", heading, "part", part, "numeric", numeric,
                     "cells", cells, "best", best);
}

/* Whether the column would say nothing that another does not. */
static bool is_redundant(const json_t *runs, const char *key)
{
    if (strcmp(key, "train_rmse") == 0)
        return any_has(runs, "results", "validation_loss");
    if (strcmp(key, "epochs") != 0)
        return false;
    double first = member_number(json_object_get(json_array_get(runs, 0), "results"), key);
    bool as_set = true, all_equal = json_array_size(runs) > 1;
    for (size_t r = 0; r < json_array_size(runs); r++) {
        double done = member_number(json_object_get(json_array_get(runs, r), "results"), key);
        as_set = as_set && done == member_number(json_object_get(json_array_get(runs, r), "settings"), key);
        all_equal = all_equal && done == first;
    }
    return as_set || all_equal;
}

static void add_standing(const json_t *runs, json_t *columns)
{
    size_t count = json_array_size(runs), groups = 0;
    bool all_finished = true;
    for (size_t r = 0; r < count; r++) {
        all_finished =
            all_finished && strcmp(member_text(json_array_get(runs, r), "status"), "finished") == 0;
        groups = MAX(groups, (size_t)member_number(json_array_get(runs, r), "group"));
    }
    if (!all_finished)
        json_array_append_new(columns,
                              column_of(runs, "results", json_string("status"), NULL, "status", NULL));
    if (groups > 1 && groups < count)
        json_array_append_new(columns, column_of(runs, "results", json_string("group"), NULL, "group", NULL));
}

json_t *comparison_columns(json_t *compared)
{
    static const char *const parts[] = {"given", "chosen"};
    const json_t *runs = json_object_get(compared, "runs");
    json_t *columns = json_pack("[o]", column_of(runs, "run", json_string("run"), NULL, "name", NULL));
    for (size_t p = 0; p < COUNT_OF(parts); p++) {
        const json_t *keys = json_object_get(compared, parts[p]);
        for (size_t i = 0; i < json_array_size(keys); i++) {
            const char *key = json_string_value(json_array_get(keys, i));
            json_array_append_new(columns,
                                  column_of(runs, parts[p], key_wording(key), "settings", key, NULL));
        }
    }
    add_standing(runs, columns);
    bool validated = any_has(runs, "results", "validation_loss");
    for (const result_column *c = result_columns; c < result_columns + COUNT_OF(result_columns); c++) {
        if (!any_has(runs, "results", c->key) || is_redundant(runs, c->key))
            continue;
        json_t *column = column_of(runs, "results", json_string(c->heading), "results", c->key, c);
        json_object_set_new(column, "secondary", json_boolean(!c->better || (c->of_training && validated)));
        json_array_append_new(columns, column);
    }
    return columns;
}
