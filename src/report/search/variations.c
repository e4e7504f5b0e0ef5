/* Joins the rows of /trials with the combinations in /summary, and words them. */
#include "report/search/variations.h"

#include "base/memory.h"
#include "formats/text_writers.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

const char *variation_name(const json_t *summary, size_t place)
{
    return json_string_value(json_array_get(json_object_get(summary, "varied"), place));
}

static json_t *combination_of(const json_t *summary, double number)
{
    json_t *all = json_object_get(summary, "combinations");
    return number >= 1 && number <= (double)json_array_size(all) ? json_array_get(all, (size_t)number - 1)
                                                                 : NULL;
}

json_t *variation_value(const json_t *summary, double combination, const char *name)
{
    return json_object_get(combination_of(summary, combination), name);
}

static json_t *options_wording(const json_t *summary, const json_t *options)
{
    json_t *holder = json_object();
    const char *name = NULL;
    for (size_t k = 0; (name = variation_name(summary, k)); k++) {
        json_t *text = value_wording(json_object_get(options, name));
        wording_append(holder, "line", ", ", printable("%s %s", name, json_string_value(text)));
        json_decref(text);
    }
    json_t *line = printable("%s", member_text(holder, "line"));
    json_decref(holder);
    return line;
}

json_t *combination_wording(const json_t *summary, double combination)
{
    return options_wording(summary, combination_of(summary, combination));
}

void variations_describe(json_t *figures)
{
    json_t *trials = json_object_get(figures, "trials");
    for (size_t i = 0; has_variations(figures) && i < json_array_size(trials); i++) {
        char number[NUMBER_TEXT_SIZE];
        json_t *trial = json_array_get(trials, i);
        number_text(member_number(trial, "trial"), number);
        json_object_update_new(
            trial,
            json_pack("{sO* sO*}", "options", combination_of(figures, member_number(trial, "combination")),
                      "failure", json_object_get(json_object_get(figures, "failures"), number)));
    }
}

/* Those that came furthest first, and of them the best; failures last. */
static int by_standing(const void *one, const void *other)
{
    double keys[2][4];
    for (int side = 0; side < 2; side++) {
        const json_t *trial = *(json_t *const *)(side ? other : one);
        double loss = member_number(trial, "loss");
        keys[side][0] = isnan(loss) ? 1 + member_number(trial, "invalid") : -member_number(trial, "share");
        keys[side][1] = member_number(trial, "loss_rank");
        keys[side][2] = loss;
        keys[side][3] = member_number(trial, "trial");
    }
    for (size_t k = 0; k < COUNT_OF(*keys); k++)
        if (keys[0][k] < keys[1][k] || keys[0][k] > keys[1][k])
            return keys[0][k] < keys[1][k] ? -1 : 1;
    return 0;
}

static json_t *figure_or_dash(const json_t *trial, const char *key)
{
    double value = member_number(trial, key);
    return isnan(value) ? json_string("-") : printable("%.4g", value);
}

static json_t *combination_row(const json_t *figures, const json_t *trial)
{
    double rank = member_number(trial, "loss_rank"), share = member_number(trial, "share");
    bool invalid = member_number(trial, "invalid") > 0, diverged = member_number(trial, "diverged") > 0;
    json_t *row = json_pack("{so}", "rank", rank > 0 ? printable("%.0f", rank) : json_string("-"));
    const char *name = NULL;
    for (size_t k = 0; (name = variation_name(figures, k)); k++) {
        json_t *key = printable("%s", name);
        json_object_set_new(row, json_string_value(key),
                            value_wording(json_object_get(json_object_get(trial, "options"), name)));
        json_decref(key);
    }
    json_object_update_missing_new(
        row, json_pack("{so so so so}", "lr", figure_or_dash(trial, "lr"), "length",
                       invalid     ? json_string("-")
                       : share < 1 ? printable("1/%.0f", 1 / share)
                                   : json_string("full"),
                       "epochs", invalid ? json_string("-") : figure_or_dash(trial, "epochs"), "loss",
                       invalid || diverged ? json_string(invalid ? "invalid" : "diverged")
                                           : value_wording(json_object_get(trial, "loss"))));
    if (!isnan(member_number(figures, "best_accuracy")))
        json_object_set_new(row, "accuracy", figure_or_dash(trial, "validation_accuracy"));
    return row;
}

/* A row for each combination that has been tried, with its longest trial. */
static void add_table(json_t *figures, size_t most_rows, json_t *lines)
{
    json_t *trials = json_object_get(figures, "trials"), *table = json_array();
    size_t combinations = json_array_size(json_object_get(figures, "combinations")), count = 0;
    json_t **latest = allocate(combinations + 1, sizeof(json_t *), &(error){0});
    for (size_t i = 0; latest && i < json_array_size(trials); i++) {
        double number = member_number(json_array_get(trials, i), "combination");
        if (combination_of(figures, number))
            latest[(size_t)number - 1] = json_array_get(trials, i);
    }
    for (size_t c = 0; latest && c < combinations; c++)
        if (latest[c])
            latest[count++] = latest[c];
    if (count > 0)
        qsort(latest, count, sizeof(json_t *), by_standing);
    for (size_t i = 0; i < MIN(count, most_rows); i++)
        json_array_append_new(table, combination_row(figures, latest[i]));
    char heading[96];
    snprintf(heading, sizeof heading, "the best %zu of %zu combinations", most_rows, count);
    json_object_set_new(lines, count > most_rows ? heading : "combinations", table);
    free(latest);
}

/* Each reason once, with the first combination that met it. */
static void add_failures(json_t *figures, size_t most_rows, json_t *lines)
{
    json_t *trials = json_object_get(figures, "trials"), *seen = json_object(), *sentences = json_array();
    for (size_t i = 0; i < json_array_size(trials) && json_array_size(sentences) < most_rows; i++) {
        const json_t *trial = json_array_get(trials, i);
        const char *failure = member_text(trial, "failure");
        if (!*failure || json_object_get(seen, failure))
            continue;
        json_t *options = options_wording(figures, json_object_get(trial, "options"));
        json_array_append_new(sentences, printable("%s: %s", json_string_value(options), failure));
        json_object_set_new(seen, failure, options);
    }
    json_object_update_new(lines,
                           json_pack("{sO*}", "invalid", json_array_size(sentences) ? sentences : NULL));
    json_decref(sentences);
    json_decref(seen);
}

void variations_wording(json_t *figures, size_t most_rows, json_t *lines)
{
    json_t *best = json_object_get(figures, "best_options");
    double holdout = member_number(figures, "holdout"), accuracy = member_number(figures, "best_accuracy");
    if (json_is_object(best)) {
        json_object_set_new(lines, "best", options_wording(figures, best));
        wording_append(lines, "best", "; ", printable("loss %.6g", member_number(figures, "best_loss")));
        if (!isnan(accuracy))
            wording_append(lines, "best", ", ", printable("accuracy %.6g", accuracy));
    }
    json_object_del(lines, "full_trials");
    wording_append(lines, "work", ", ",
                   printable("as much as %.3g full trials", member_number(figures, "full_trials")));
    if (holdout > 0)
        json_object_set_new(lines, "holdout",
                            printable("%g%% of the rows, to rank the trials on", 100 * holdout));
    add_table(figures, most_rows, lines);
    add_failures(figures, most_rows, lines);
}

void variations_write_cells(FILE *out, const json_t *summary, const double *trial)
{
    const char *name = NULL;
    for (size_t k = 0; (name = variation_name(summary, k)); k++) {
        char number[NUMBER_TEXT_SIZE];
        json_t *value = trial ? variation_value(summary, trial[TRIAL_COMBINATION], name) : NULL;
        /* As in --json, since lr, epochs and steps are columns already. */
        json_t *text = trial ? value_wording(value) : printable("options.%s", name);
        fputc(',', out);
        csv_write_text(out, json_is_real(value) ? number_text(json_real_value(value), number)
                                                : json_string_value(text));
        json_decref(text);
    }
}

/* "highest", "lowest" or NULL. Of two values one is always at an end, and nothing lies below zero. */
static const char *edge_of(const run_view *run, const char *name, double best)
{
    double lowest = best, highest = best, other = NAN;
    bool several = false;
    for (size_t i = 0; i < run->trials.count; i++) {
        json_t *value = variation_value(run->summary, series_row(&run->trials, i)[TRIAL_COMBINATION], name);
        if (!json_is_number(value) || json_number_value(value) == best)
            continue;
        several |= !isnan(other) && other != json_number_value(value);
        other = json_number_value(value);
        lowest = fmin(lowest, other);
        highest = fmax(highest, other);
    }
    return !several ? NULL : best == highest ? "highest" : best == lowest && best > 0 ? "lowest" : NULL;
}

json_t *variations_at_edge(const run_view *run)
{
    json_t *holder = json_object(), *best = json_object_get(run->summary, "best_options");
    const char *name = NULL;
    for (size_t k = 0; strcmp(run->status, "finished") == 0 && (name = variation_name(run->summary, k));
         k++) {
        double value = member_number(best, name);
        const char *edge = isnan(value) || strcmp(name, "seed") == 0 ? NULL : edge_of(run, name, value);
        if (edge)
            wording_append(holder, "text", " ",
                           printable("The best %s, %g, is the %s that was tried.", name, value, edge));
    }
    if (json_object_size(holder) > 0)
        wording_append(holder, "text", " ", json_string("A better value may lie beyond; widen --vary."));
    json_t *text = json_incref(json_object_get(holder, "text"));
    json_decref(holder);
    return text;
}
