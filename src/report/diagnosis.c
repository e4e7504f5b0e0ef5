/* The checks that look for trouble in a trace. Each returns a sentence, or NULL when it finds none. */
#include "report/diagnosis.h"

#include "base/memory.h"
#include "report/search/variations.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

/* Times mean little in a run this short, or when workers take turns. */
static bool timing_counts(const run_view *run)
{
    return column_last(&run->workers, WORKER_SECONDS) >= 0.25 &&
           !json_is_true(json_object_get(run->settings, "deterministic"));
}

static bool is_solve(const run_view *run) { return strcmp(member_text(run->root, "command"), "solve") == 0; }

static json_t *check_abandoned(const run_view *run)
{
    if (strcmp(run->status, "abandoned") != 0)
        return NULL;
    return printable(
        "The file says 'running', but no process is writing it: the job died, or this is a copy. "
        "Repeat its command with %s to go on.",
        is_solve(run) ? "--force, and this file as --start," : "--resume");
}

static json_t *check_diverged(const run_view *run)
{
    if (strcmp(run->status, "diverged") != 0 || !json_object_get(run->settings, "lr"))
        return NULL;
    return printable("The run diverged at learning rate %g. Lower --lr, or let `easgd search` find one.",
                     member_number(run->settings, "lr"));
}

/* The best of a search is no optimum if nothing was tried on one side of it. */
static json_t *check_best_at_edge(const run_view *run)
{
    if (has_variations(run->summary))
        return variations_at_edge(run);
    double best = member_number(run->summary, "best_lr");
    bool lower = false, higher = false;
    for (size_t i = 0; i < run->trials.count; i++) {
        lower |= series_row(&run->trials, i)[TRIAL_LR] < best;
        higher |= series_row(&run->trials, i)[TRIAL_LR] > best;
    }
    if (strcmp(run->status, "finished") != 0 || lower == higher)
        return NULL;
    return printable(
        "The best learning rate, %g, is the %s that was tried, so a better one may lie beyond it. "
        "Widen --rates.",
        best, lower ? "highest" : "lowest");
}

/* A learning rate that is too high can kill a network's units without any number overflowing. */
static json_t *check_no_gain(const run_view *run)
{
    double loss = member_number(run->summary, "train_loss"),
           baseline = member_number(run->summary, "baseline_loss");
    /* Outliers, which no model gains on, may be nearly all of Huber's loss. */
    double share = strcmp(member_text(run->settings, "loss"), "huber") == 0 ? 1 : 0.99;
    if (strcmp(run->status, "finished") != 0 || !(baseline > 0 && loss >= share * baseline))
        return NULL;
    return printable(
        "The model predicts no better than a constant: loss %.4g against %.4g. The learning rate may be "
        "far too high or too low (try `easgd search`), or the features say nothing of the label.",
        loss, baseline);
}

static double step_time(const worker_totals *worker)
{
    return (worker->compute + worker->read) / worker->steps;
}

static json_t *check_slow_worker(const run_view *run)
{
    error ignored = {0};
    double *times = timing_counts(run) ? allocate(run->worker_count + 1, sizeof *times, &ignored) : NULL;
    size_t count = 0, slowest = 0;
    for (size_t w = 0; times && w < run->worker_count; w++) {
        if (run->totals[w].steps < 3)
            continue;
        times[count++] = step_time(&run->totals[w]);
        if (count == 1 || times[count - 1] > step_time(&run->totals[slowest]))
            slowest = w;
    }
    double ratio = 0;
    if (count > 1) {
        qsort(times, count, sizeof *times, compare_doubles);
        ratio = times[count - 1] / times[(count - 1) / 2];
    }
    free(times);
    if (!(ratio >= 1.8 && isfinite(ratio)))
        return NULL;
    return printable(
        "Worker %zu is slow: a step takes it %.1fx as long as the median worker. Look for other load "
        "on its core or host.",
        slowest, ratio);
}

static json_t *check_rejoined(const run_view *run)
{
    size_t most = 0, workers = 0;
    double discarded = 0;
    for (size_t w = 0; w < run->worker_count; w++) {
        most = run->totals[w].rejoins > run->totals[most].rejoins ? w : most;
        workers += run->totals[w].rejoins > 0;
        discarded += run->totals[w].discarded;
    }
    if (workers == 0 || !timing_counts(run))
        return NULL;
    return printable(
        "Worker %zu stalled and rejoined from the center %.0f time%s%s; the steps on %.0f rows were "
        "discarded. Look for other load on its core or host.",
        most, run->totals[most].rejoins, run->totals[most].rejoins == 1 ? "" : "s",
        workers > 1 ? ", and others did too" : "", discarded);
}

static json_t *check_lost(const run_view *run)
{
    enum { MOST_NAMED = 8 };
    json_t *parts = json_object();
    size_t count = 0;
    for (size_t w = 0; w < run->worker_count; w++) {
        const worker_totals *t = &run->totals[w];
        if (!(t->lost > 0) || ++count > MOST_NAMED)
            continue;
        wording_append(parts, "names", ", ", printable("worker %zu", w));
        if (!isnan(t->host))
            wording_append(parts, "names", " ", printable("of host %.0f", t->host));
        wording_append(parts, "names", " ", json_string(t->absent ? "(still absent)" : "(rejoined)"));
    }
    if (count > MOST_NAMED)
        wording_append(parts, "names", " ", printable("and %zu more", count - MOST_NAMED));
    json_t *text =
        count == 0
            ? NULL
            : printable("The run lost %s, and gave their rows to the others. Look for a stopped process, "
                        "or a failing host or link.",
                        member_text(parts, "names"));
    json_decref(parts);
    return text;
}

/* The sums of the workers' times, which no check divides by unless timing counts. */
static worker_totals all_workers(const run_view *run)
{
    worker_totals sum = {0};
    for (size_t w = 0; w < run->worker_count; w++) {
        sum.exchange += run->totals[w].exchange;
        sum.read += run->totals[w].read;
        sum.seconds += run->totals[w].compute + run->totals[w].exchange + run->totals[w].read;
    }
    return sum;
}

static json_t *check_exchanges(const run_view *run)
{
    worker_totals sum = all_workers(run);
    if (!timing_counts(run) || sum.exchange <= 0.35 * sum.seconds)
        return NULL;
    return printable("Exchanges dominate: with any waiting for other workers, they take %.0f%% of the time. "
                     "Raise --tau or --batch, and run no more workers than cores.",
                     100 * sum.exchange / sum.seconds);
}

static json_t *check_reads(const run_view *run)
{
    worker_totals sum = all_workers(run);
    if (!timing_counts(run) || sum.read <= 0.3 * sum.seconds)
        return NULL;
    return printable(
        "Reads dominate: workers wait for rows %.0f%% of the time. Raise --memory, or `easgd import` "
        "the data onto a faster disk.",
        100 * sum.read / sum.seconds);
}

/* Distance grows with the learning rate, so growth during a warm-up is no drift. */
static json_t *check_drift(const run_view *run)
{
    enum { PARTS = 5 };
    const series *reports = &run->workers;
    if (reports->count < PARTS * run->worker_count)
        return NULL;
    double early = column_mean(reports, WORKER_DISTANCE, 1, PARTS);
    double middle = column_mean(reports, WORKER_DISTANCE, 3, PARTS);
    double late = column_mean(reports, WORKER_DISTANCE, 4, PARTS);
    bool warming =
        column_mean(reports, WORKER_LR, 4, PARTS) > 1.1 * column_mean(reports, WORKER_LR, 1, PARTS);
    if (warming || !(early > 0 && middle > early && late > middle && late > 1.6 * early))
        return NULL;
    return printable(
        "Workers are drifting from the center: their distance grew from %.3g to %.3g and is still "
        "growing. Raise --alpha or --rho, or lower --tau.",
        early, late);
}

static json_t *check_overfitting(const run_view *run)
{
    const series *center = &run->center;
    size_t parts = MIN(center->count, 10), best = 0;
    double lowest = INFINITY;
    bool keeps_best = json_object_get(run->settings, "patience") ||
                      member_number(run->settings, "stop_holdout") > 0 ||
                      member_number(run->settings, "ensemble") > 1;
    if (parts < 4 || keeps_best)
        return NULL;
    for (size_t part = 0; part < parts; part++) {
        double loss = column_mean(center, CENTER_VALIDATION_LOSS, part, parts);
        if (loss < lowest) {
            lowest = loss;
            best = part;
        }
    }
    double last = column_mean(center, CENTER_VALIDATION_LOSS, parts - 1, parts);
    bool still_fitting = column_mean(center, CENTER_TRAIN_LOSS, parts - 1, parts) <
                         column_mean(center, CENTER_TRAIN_LOSS, best, parts);
    if (!(last > 1.05 * lowest && still_fitting))
        return NULL;
    return printable("The model is overfitting: validation loss rose from %.4g near epoch %.3g to %.4g while "
                     "training loss fell. Use --patience, --l2 or fewer --epochs.",
                     lowest, column_mean(center, CENTER_EPOCH, best, parts), last);
}

static const struct {
    const char *kind;
    json_t *(*check)(const run_view *run);
    bool for_solve; /* the others give advice that only training can take */
} checks[] = {
    {"abandoned", check_abandoned, true},
    {"diverged", check_diverged, false},
    {"lost", check_lost, true},
    {"slow_worker", check_slow_worker, true},
    {"rejoined", check_rejoined, true},
    {"exchanges", check_exchanges, false},
    {"reads", check_reads, false},
    {"drift", check_drift, false},
    {"overfitting", check_overfitting, false},
    {"no_gain", check_no_gain, false},
    {"best_at_edge", check_best_at_edge, false},
};

json_t *diagnose(const run_view *run)
{
    json_t *findings = json_array();
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        json_t *text = checks[i].for_solve || !is_solve(run) ? checks[i].check(run) : NULL;
        if (text)
            json_array_append_new(findings, json_pack("{s:s, s:o}", "kind", checks[i].kind, "text", text));
    }
    return findings;
}

json_t *diagnose_file(const char *path, json_t *summary)
{
    run_view stored,
        bare = {.status = member_text(summary, "status"), .settings = summary, .summary = summary};
    bool same = run_view_read(path, &stored, &(error){0}) == EASGD_OK;
    const char *keys[] = {"status", "train_seconds", "search_seconds"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *value = json_object_get(summary, keys[i]);
        same &= !value || json_equal(value, json_object_get(stored.summary, keys[i]));
    }
    json_t *findings = diagnose(same ? &stored : &bare);
    run_view_free(&stored);
    return findings;
}

json_t *diagnosis_sentences(json_t *findings)
{
    json_t *sentences = json_array();
    for (size_t i = 0; i < json_array_size(findings); i++)
        json_array_append(sentences, json_object_get(json_array_get(findings, i), "text"));
    return sentences;
}
