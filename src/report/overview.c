/* Builds the summary of a run or a search. */
#include "report/overview.h"

#include "base/memory.h"
#include "report/diagnosis.h"
#include "report/search/variations.h"
#include "report/solution.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

/* The summary's name for each column of /center. */
static const char *const summary_keys[CENTER_WIDTH] = {
    [CENTER_SECONDS] = "train_seconds",
    [CENTER_STEPS] = "steps",
    [CENTER_SAMPLES] = "samples",
    [CENTER_EPOCH] = "epochs",
    [CENTER_TRAIN_LOSS] = "train_loss",
    [CENTER_VALIDATION_LOSS] = "validation_loss",
    [CENTER_VALIDATION_ACCURACY] = "validation_accuracy",
    [CENTER_RESIDUAL_NORM] = "residual_norm",
};

static void add_latest(const run_view *run, json_t *figures)
{
    json_t *latest = row_to_json(&run->center, run->center.count - 1);
    for (size_t j = 0; j < CENTER_WIDTH; j++) {
        json_t *value = json_object_get(latest, run->center.columns[j].name);
        if (json_is_number(value) && !json_object_get(figures, summary_keys[j]))
            json_object_set(figures, summary_keys[j], value);
    }
    json_decref(latest);
}

/* A count as an integer, or NULL if it is unknown. */
static json_t *count_to_json(double count)
{
    return fabs(count) < 0x1p63 ? json_integer((json_int_t)count) : NULL;
}

static json_t *worker_list(const run_view *run)
{
    json_t *list = json_array();
    for (size_t w = 0; w < run->worker_count; w++) {
        const worker_totals *t = &run->totals[w];
        json_array_append_new(
            list, json_pack("{s:I, s:o?, s:I, s:o?, s:o?, s:o?, s:o?, s:o?, s:o?, s:o?, s:o?, s:b}", "worker",
                            (json_int_t)w, "host", count_to_json(t->host), "steps",
                            (json_int_t)fmin(t->steps, 0x1p62), "loss", json_real(t->loss), "distance",
                            json_real(t->distance), "staleness", json_real(t->staleness), "compute_seconds",
                            json_real(t->compute), "exchange_seconds", json_real(t->exchange), "read_seconds",
                            json_real(t->read), "rejoins", count_to_json(t->rejoins), "lost",
                            count_to_json(t->lost), "absent", t->absent));
    }
    return list;
}

static json_t *host_list(const run_view *run)
{
    json_t *list = json_array();
    for (size_t h = 0; h < run->host_count; h++) {
        const host_totals *t = &run->hosts[h];
        json_array_append_new(list,
                              json_pack("{s:I, s:I, s:o?, s:o?, s:o?, s:o?, s:o?, s:o?, s:o?, s:I}", "host",
                                        (json_int_t)h, "workers", (json_int_t)t->workers, "steps",
                                        count_to_json(t->steps), "sent_bytes", count_to_json(t->sent_bytes),
                                        "received_bytes", count_to_json(t->received_bytes), "link_exchanges",
                                        count_to_json(t->exchanges), "bits", json_real(t->bits), "round_trip",
                                        json_real(t->round_trip), "lost", count_to_json(t->lost), "absent",
                                        (json_int_t)t->absent));
    }
    return list;
}

json_t *overview(const run_view *run)
{
    json_t *figures = json_pack("{s:o, s:s, s:O?}", "file", printable("%s", run->path), "status", run->status,
                                "command", json_object_get(run->root, "command"));
    json_object_update_missing(figures, run->summary);
    if (run->center.count > 0 && !json_object_get(figures, "solve_seconds"))
        add_latest(run, figures);
    json_object_set(figures, "settings", run->settings);
    if (run->worker_count > 0)
        json_object_set_new(figures, "worker_totals", worker_list(run));
    if (run->host_count > 0)
        json_object_set_new(figures, "host_totals", host_list(run));
    if (run->trials.count > 0)
        json_object_set_new(figures, "trials", rows_to_json(&run->trials));
    variations_describe(figures);
    json_object_update_new(figures, json_pack("{s:o*}", "coefficients", solution_coefficients(run)));
    json_object_set_new(figures, "diagnosis", diagnose(run));
    return figures;
}

/* A phrase of a line: the value of `key`, from the figures or else the settings, between two texts. */
typedef struct phrase {
    const char *line, *before, *key, *after;
    bool setting;
} phrase;

static const phrase phrases[] = {
    {"status", "", "status", "", false},
    {"status", "", "reason", "", false},
    {"system", "rows ", "rows", "", false},
    {"system", "columns ", "columns", "", false},
    {"system", "rank ", "rank", "", false},
    {"system", "condition about ", "condition_estimate", "", false},
    {"model", "", "model", "", true},
    {"model", "hidden ", "hidden", "", true},
    {"model", "rank ", "rank", "", true},
    {"model", "layers ", "layers", "", true},
    {"model", "", "activation", "", true},
    {"model", "augment ", "augment", "", true},
    {"model", "label smoothing ", "label_smoothing", "", true},
    {"model", "", "loss", " loss", true},
    {"model", "l2 ", "l2", "", true},
    {"model", "", "precision", "", true},
    {"optimizer", "", "optimizer", "", true},
    {"optimizer", "lr ", "lr", "", true},
    {"optimizer", "", "schedule", " schedule", true},
    {"optimizer", "batch ", "batch", "", true},
    {"method", "", "method", "", true},
    {"method", "by ", "methods_used", "", false},
    {"method", "workers ", "workers", "", false},
    {"method", "hosts ", "hosts", "", false},
    {"method", "center ", "center", "", true},
    {"method", "alpha ", "alpha", "", true},
    {"method", "tau ", "tau", "", true},
    {"method", "transport ", "transport", "", true},
    {"work", "trials ", "trial_count", "", false},
    {"work", "epochs ", "epochs", "", false},
    {"work", "steps ", "steps", "", false},
    {"work", "samples ", "samples", "", false},
    {"work", "full passes ", "full_passes", "", false},
    {"work", "rollbacks ", "rollbacks", "", false},
    {"work", "lost workers ", "lost_workers", "", false},
    {"time", "", "train_seconds", " s", false},
    {"time", "", "samples_per_second", " samples/s", false},
    {"time", "", "search_seconds", " s", false},
    {"time", "", "solve_seconds", " s", false},
    {"residual", "norm ", "residual_norm", "", false},
    {"solution", "norm ", "solution_norm", "", false},
    {"solution", "numerical error ", "estimated_error", "", false},
    {"solution", "tolerance ", "tolerance", "", false},
    {"best", "lr ", "best_lr", "", false},
    {"best", "loss ", "best_loss", "", false},
    {"best", "accuracy ", "best_accuracy", "", false},
    {"fastest", "lr ", "fastest_lr", "", false},
    {"fastest", "converged at epoch ", "fastest_epoch", "", false},
    {"loss", "training ", "train_loss", "", false},
    {"loss", "validation ", "validation_loss", "", false},
    {"loss", "optimality gap ", "optimality_gap", "", false},
    {"accuracy", "validation ", "validation_accuracy", "", false},
};

static bool is_off(const json_t *setting)
{
    return json_is_string(setting) ? strcmp(json_string_value(setting), "none") == 0
                                   : json_is_number(setting) && json_number_value(setting) == 0;
}

/* Words the phrases, and takes the figures that they use out of `rest`. */
static void add_phrases(json_t *rest, json_t *lines)
{
    json_t *settings = json_object_get(rest, "settings");
    for (const phrase *p = phrases; p < phrases + COUNT_OF(phrases); p++) {
        json_t *value = json_object_get(p->setting ? settings : rest, p->key);
        if (!value)
            value = p->setting ? json_object_get(rest, p->key) : NULL;
        if (value && !json_is_null(value) && !(p->setting && is_off(value))) {
            json_t *text = value_wording(value);
            wording_append(lines, p->line, ", ",
                           printable("%s%s%s", p->before, json_string_value(text), p->after));
            json_decref(text);
        }
        json_object_del(rest, p->key);
    }
}

static json_t *number_cell(double value, const char *unit)
{
    return isnan(value) ? json_string("-") : printable("%.4g%s", value, unit);
}

static json_t *figure_cell(const json_t *row, const char *key, const char *unit)
{
    return number_cell(member_number(row, key), unit);
}

static json_t *bytes_cell(const json_t *row, const char *key)
{
    double bytes = member_number(row, key);
    return bytes < 1e9 ? number_cell(bytes / 1e6, " MB") : number_cell(bytes / 1e9, " GB");
}

static json_t *host_row(json_t *host)
{
    return json_pack("{s:O, s:O, s:o, s:o, s:o, s:o, s:o, s:o}", "host", json_object_get(host, "host"),
                     "workers", json_object_get(host, "workers"), "sent", bytes_cell(host, "sent_bytes"),
                     "received", bytes_cell(host, "received_bytes"), "bits", figure_cell(host, "bits", ""),
                     "round trip", number_cell(1e3 * member_number(host, "round_trip"), " ms"), "lost",
                     figure_cell(host, "lost", ""), "rejoined",
                     number_cell(member_number(host, "lost") - member_number(host, "absent"), ""));
}

static json_t *worker_row(json_t *worker)
{
    double compute = member_number(worker, "compute_seconds"), read = member_number(worker, "read_seconds");
    double exchange = member_number(worker, "exchange_seconds");
    double percent = 100 / fmax(compute + exchange + read, 1e-300);
    return json_pack("{s:O, s:O, s:o, s:o, s:o, s:o, s:o, s:o}", "worker", json_object_get(worker, "worker"),
                     "steps", json_object_get(worker, "steps"), "loss", figure_cell(worker, "loss", ""),
                     "distance", figure_cell(worker, "distance", ""), "staleness",
                     figure_cell(worker, "staleness", ""), "compute", printable("%.0f%%", compute * percent),
                     "exchange", printable("%.0f%%", exchange * percent), "read",
                     printable("%.0f%%", read * percent));
}

static json_t *trial_row(json_t *trial)
{
    bool diverged = member_number(trial, "diverged") > 0, ranked = member_number(trial, "loss_rank") > 0;
    double speed_rank = member_number(trial, "speed_rank");
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "rank",
                     ranked ? figure_cell(trial, "loss_rank", "") : json_string(diverged ? "-" : "short"),
                     "lr", figure_cell(trial, "lr", ""), "epochs", figure_cell(trial, "epochs", ""),
                     "final loss",
                     diverged ? json_string("diverged") : value_wording(json_object_get(trial, "loss")),
                     "accuracy", figure_cell(trial, "validation_accuracy", ""), "converged at epoch",
                     figure_cell(trial, "converged_epoch", ""), "speed rank",
                     speed_rank > 0 ? figure_cell(trial, "speed_rank", "") : json_string("-"));
}

static json_t *target_row(json_t *target)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "target", printable("%s", member_text(target, "name")),
                     "RMSE", figure_cell(target, "rmse", ""), "MAE", figure_cell(target, "mae", ""), "R^2",
                     figure_cell(target, "r2", ""), "relative", figure_cell(target, "relative_error", ""));
}

static int compare(double x, double y) { return (x > y) - (x < y); }

static int by_steps(const void *a, const void *b)
{
    return compare(member_number(*(json_t *const *)a, "steps"), member_number(*(json_t *const *)b, "steps"));
}

/* Ranked trials first, then the others by learning rate. */
static int by_rank(const void *a, const void *b)
{
    const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    double x_rank = member_number(x, "loss_rank"), y_rank = member_number(y, "loss_rank");
    int order = compare(x_rank > 0 ? x_rank : INFINITY, y_rank > 0 ? y_rank : INFINITY);
    return order ? order : compare(member_number(x, "lr"), member_number(y, "lr"));
}

/* The first rows of a list, in `order` or as they stand. */
static json_t *table_of(json_t *list, size_t most_rows, int (*order)(const void *, const void *),
                        json_t *(*word)(json_t *))
{
    error ignored = {0};
    size_t count = json_array_size(list);
    json_t *table = json_array(), **rows = allocate(count, sizeof(json_t *), &ignored);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = json_array_get(list, i);
    if (rows && order)
        qsort(rows, count, sizeof(json_t *), order);
    for (size_t i = 0; rows && i < MIN(count, most_rows); i++)
        json_array_append_new(table, word(rows[i]));
    free(rows);
    return table;
}

/* Of workers or of hosts, if there are several. */
static void add_totals(json_t *list, const char *things, size_t most_rows, json_t *(*word)(json_t *),
                       json_t *lines)
{
    char heading[96];
    size_t count = json_array_size(list);
    bool cut = count > most_rows;
    snprintf(heading, sizeof heading, "the %zu of %zu %s with the fewest steps", most_rows, count, things);
    if (count > 1)
        json_object_set_new(lines, cut ? heading : things,
                            table_of(list, most_rows, cut ? by_steps : NULL, word));
}

static void add_first(json_t *list, const char *things, size_t most_rows,
                      int (*order)(const void *, const void *), json_t *(*word)(json_t *), json_t *lines)
{
    char heading[96];
    size_t count = json_array_size(list);
    snprintf(heading, sizeof heading, "the first %zu of %zu %s", most_rows, count, things);
    if (count > 0)
        json_object_set_new(lines, count > most_rows ? heading : things,
                            table_of(list, most_rows, order, word));
}

static void add_tables(json_t *figures, size_t most_rows, json_t *lines)
{
    add_totals(json_object_get(figures, "worker_totals"), "workers", most_rows, worker_row, lines);
    add_totals(json_object_get(figures, "host_totals"), "hosts", most_rows, host_row, lines);
    add_first(json_object_get(figures, "outputs"), "targets", most_rows, NULL, target_row, lines);
    if (has_variations(figures))
        variations_wording(figures, most_rows, lines);
    else
        add_first(json_object_get(figures, "trials"), "trials", most_rows, by_rank, trial_row, lines);
}

json_t *overview_wording(json_t *figures, size_t most_rows)
{
    json_t *lines = json_object(), *rest = json_copy(figures), *value = NULL;
    const char *key = NULL;
    if (json_object_get(figures, "file"))
        wording_append(lines, "file", "", value_wording(json_object_get(figures, "file")));
    json_object_del(rest, "file");
    json_object_del(rest, "command");
    if (json_equal(json_object_get(rest, "methods_used"), json_object_get(rest, "method")))
        json_object_del(rest, "methods_used");
    if (member_number(rest, "hosts") == 1)
        json_object_del(rest, "hosts");
    if (member_number(rest, "lost_workers") == 0)
        json_object_del(rest, "lost_workers");
    add_phrases(rest, lines);
    json_object_foreach (rest, key, value) {
        json_t *first = json_array_get(value, 0);
        bool plain_list = json_is_string(first) || json_is_number(first);
        if (json_is_string(value) || json_is_number(value) || json_is_boolean(value) || plain_list)
            json_object_set_new(lines, key, value_wording(value));
    }
    json_decref(rest);
    add_tables(figures, most_rows, lines);
    json_object_update_new(lines,
                           json_pack("{s:O*}", "coefficients", json_object_get(figures, "coefficients")));

    json_t *sentences = diagnosis_sentences(json_object_get(figures, "diagnosis"));
    if (json_array_size(sentences) > 0)
        json_object_set(lines, "diagnosis", sentences);
    json_decref(sentences);
    return lines;
}

json_t *overview_moment(const run_view *run)
{
    static const char *const shown[] = {"time", "work", "best", "loss", "accuracy", "residual"};
    json_t *figures = overview(run), *lines = overview_wording(figures, 0), *holder = json_object();
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (json_object_get(lines, shown[i]))
            wording_append(holder, "line", " | ",
                           printable("%s: %s", shown[i], member_text(lines, shown[i])));
    json_t *line = json_incref(json_object_get(holder, "line"));
    json_decref(holder);
    json_decref(lines);
    json_decref(figures);
    return line;
}
