/* Tracing the center, and judging it. */
#include "engine/ledger.h"

#include "base/memory.h"
#include "engine/ending.h"
#include "kernel/exchange.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Evaluation gets this share of the time, and an allowance that gives the shortest runs a curve too. A look
 * is paid for afterwards, so that the first comes early, where the loss falls fastest. */
static const double LOOK_SHARE = 0.035, LOOK_ALLOWANCE = 2e-3;

/* A center is good up to this many times the reference loss, and past saving at the second figure. */
static const double GOOD_FACTOR = 3, HOPELESS_FACTOR = 1e6;

/* A run can go back to a center that has given up no more than this share of the greatest gain so far. */
static const double LOST_GAIN = 0.1;

/* With stop-holdout, a run ends once its held-out loss is this many times the best, and it has gone on since
 * the best for as long as before it and for this share of its length. */
static const double OVERFIT_FACTOR = 1.05, OVERFIT_WAIT = 0.25;

easgd_status ledger_create(run *r, error *err)
{
    ledger *book = r->ledger = allocate(1, sizeof *book, err);
    if (!book)
        return err->status;
    *book = (ledger){.run = r, .center = center_series(), .workers = worker_series()};
    book->path.width = stored_size(r->goal);
    book->kept = allocate(1, vector_bytes(r), err);
    book->fallback.center = r->job->may_lower_lr ? allocate_unzeroed(1, vector_bytes(r), err) : NULL;
    book->recent = allocate((size_t)r->plan.workers, sizeof *book->recent, err);
    book->scratch =
        allocate(r->job->monitor || r->s.trace_parameters ? r->goal->size : 0, sizeof(double), err);
    for (size_t i = 0; i < MEMO_WIDTH; i++)
        book->memo[i] = i >= MEMO_WINDOW_START && i <= MEMO_WINDOW_COUNT ? 0 : NAN;
    if (!failed(err))
        memcpy(book->kept, r->center, vector_bytes(r));
    return err->status;
}

void ledger_free(ledger *book)
{
    if (!book)
        return;
    series_free(&book->center);
    series_free(&book->workers);
    series_free(&book->path);
    free(book->kept);
    free(book->fallback.center);
    free(book->recent);
    free(book->scratch);
    free(book);
}

static double mean(double sum, double count) { return count > 0 ? sum / count : NAN; }

static double recent_loss(const ledger *book)
{
    double sum = 0, count = 0;
    for (int w = 0; w < book->run->plan.workers; w++) {
        sum += book->recent[w].loss * book->recent[w].count;
        count += book->recent[w].count;
    }
    return count > 0 ? sum / count : book->memo[MEMO_KEPT_TRAIN_LOSS];
}

static void trace_parameters(ledger *book, const void *center, error *err)
{
    const objective *goal = book->run->goal;
    void *stored = goal->to_stored && !goal->to_user_units ? allocate(1, vector_bytes(book->run), err) : NULL;
    if (stored)
        goal->to_stored(goal->self, center, stored);
    if (goal->to_user_units)
        goal->to_user_units(goal->self, center, book->scratch);
    else
        elements_convert(book->path.width, goal->type, stored ? stored : center, ELEMENT_F64, book->scratch);
    free(stored);
    book->path.count = MIN(book->path.count, book->center.count - 1);
    series_append(&book->path, book->scratch, err);
}

static void take_reference(ledger *book, const double *first_row)
{
    book->memo[MEMO_REFERENCE_LOSS] =
        fmax(fabs(first_row[CENTER_TRAIN_LOSS]), book->run->goal->baseline_loss);
}

static void append(ledger *book, const double *row, const void *center, error *err)
{
    series *trace = &book->center;
    if (trace->count > 0 && series_row(trace, trace->count - 1)[CENTER_STEPS] == row[CENTER_STEPS])
        trace->count--;
    if (series_append(trace, row, err) == EASGD_OK && book->run->s.trace_parameters)
        trace_parameters(book, center, err);
    if (isnan(book->memo[MEMO_REFERENCE_LOSS]))
        take_reference(book, row);
}

static void fill_row(const ledger *book, const standing *at, const evaluation *sums, double *row)
{
    const objective *goal = book->run->goal;
    row[CENTER_SECONDS] = at->seconds;
    row[CENTER_STEPS] = (double)at->steps;
    row[CENTER_SAMPLES] = (double)at->samples;
    row[CENTER_EPOCH] = mean((double)at->samples, (double)goal->rows);
    row[CENTER_TRAIN_LOSS] =
        sums->train_count > 0 ? mean(sums->train_loss, sums->train_count) : recent_loss(book);
    row[CENTER_VALIDATION_LOSS] = mean(sums->validation_loss, sums->validation_count);
    row[CENTER_VALIDATION_ACCURACY] = mean(sums->validation_correct, sums->classified_count);
    row[CENTER_RESIDUAL_NORM] = NAN;
}

static void keep_figures(ledger *book, const double *row)
{
    book->memo[MEMO_KEPT_TRAIN_LOSS] = row[CENTER_TRAIN_LOSS];
    book->memo[MEMO_KEPT_VALIDATION_LOSS] = row[CENTER_VALIDATION_LOSS];
    book->memo[MEMO_KEPT_VALIDATION_ACCURACY] = row[CENTER_VALIDATION_ACCURACY];
}

void ledger_restate(ledger *book, const evaluation *sums)
{
    double row[CENTER_WIDTH];
    fill_row(book, &book->run->at, sums, row);
    keep_figures(book, row);
}

static const char *const kept_figures[] = {"train_loss", "validation_loss", "validation_accuracy"};

void ledger_summarise(const ledger *book, json_t *summary)
{
    for (size_t i = 0; i < COUNT_OF(kept_figures); i++) {
        double value = book->memo[MEMO_KEPT_TRAIN_LOSS + i];
        json_object_set_new(summary, kept_figures[i], isfinite(value) ? json_real(value) : json_null());
    }
}

void ledger_recall(ledger *book, json_t *summary)
{
    for (size_t i = 0; i < COUNT_OF(kept_figures); i++) {
        json_t *value = json_object_get(summary, kept_figures[i]);
        book->memo[MEMO_KEPT_TRAIN_LOSS + i] = value ? json_number_value(value) : NAN;
    }
    if (book->center.count > 0)
        take_reference(book, series_row(&book->center, 0));
}

void ledger_report(ledger *book, const report *news, error *err)
{
    if (news->loss_count == 0)
        return;
    if (book->center.count == 0) { /* nothing evaluates the center, but a first step was taken at its start */
        double row[CENTER_WIDTH];
        fill_row(book, &(standing){0}, &(evaluation){.train_loss = news->first_loss, .train_count = 1}, row);
        append(book, row, book->kept, err);
        keep_figures(book, row);
    }
    series_append(&book->workers, news->row, err);
    book->recent[(int)news->row[WORKER_NUMBER]] = (struct recent){news->row[WORKER_LOSS], news->loss_count};
    book->memo[MEMO_WINDOW_SUM] += news->row[WORKER_LOSS] * news->loss_count;
    book->memo[MEMO_WINDOW_COUNT] += news->loss_count;
}

/* Closes the window of min-change if it is full, and says whether its loss was close to the last one's. */
static bool has_settled(ledger *book, int64_t steps)
{
    double *memo = book->memo, loss = mean(memo[MEMO_WINDOW_SUM], memo[MEMO_WINDOW_COUNT]);
    const settings *s = &book->run->s;
    if (!s->has.min_change || (double)steps - memo[MEMO_WINDOW_START] < (double)s->window)
        return false;
    bool close =
        fabs(loss - memo[MEMO_LAST_WINDOW_LOSS]) <= s->min_change * fabs(memo[MEMO_LAST_WINDOW_LOSS]);
    const plan *p = &book->run->plan; /* in the warm-up, it is the low rate that holds the loss still */
    close &= memo[MEMO_WINDOW_START] * (double)p->batch >= p->rates.warmup * (double)p->total;
    memo[MEMO_LAST_WINDOW_LOSS] = loss;
    memo[MEMO_WINDOW_START] = (double)steps;
    memo[MEMO_WINDOW_SUM] = memo[MEMO_WINDOW_COUNT] = 0;
    return close;
}

static bool monitor_says_stop(ledger *book, const standing *at, const double *row, const void *center)
{
    const run *r = book->run;
    if (!r->job->monitor)
        return false;
    elements_convert(r->goal->size, r->goal->type, center, ELEMENT_F64, book->scratch);
    easgd_progress progress = {.seconds = at->seconds,
                               .steps = at->steps,
                               .samples = at->samples,
                               .epoch = row[CENTER_EPOCH],
                               .fraction = (double)at->samples / (double)r->plan.total,
                               .train_loss = row[CENTER_TRAIN_LOSS],
                               .validation_loss = row[CENTER_VALIDATION_LOSS],
                               .validation_accuracy = row[CENTER_VALIDATION_ACCURACY],
                               .n = r->goal->size,
                               .center = book->scratch};
    return r->job->monitor(r->job->monitor_user, &progress) != 0;
}

/* Whether the center is fit to be the run's model; fails if it shows that the run has diverged. */
static bool is_good(const ledger *book, const double *row, const void *center, bool final, error *err)
{
    const run *r = book->run;
    double loss = row[CENTER_TRAIN_LOSS], reference = book->memo[MEMO_REFERENCE_LOSS];
    bool measured = r->goal->baseline_loss > 0; /* the loss is the center's own, and has a scale */
    if (!isfinite(loss) || !all_finite(r->goal->type, r->goal->size, center))
        fail(err, EASGD_ERR_DIVERGED,
             "diverged: the center or its loss is not finite at step %.0f; lower lr (%g)", row[CENTER_STEPS],
             r->s.lr);
    else if (measured && loss > (final ? GOOD_FACTOR : HOPELESS_FACTOR) * reference)
        fail(err, EASGD_ERR_DIVERGED, "diverged: the loss rose from %.4g to %.4g by step %.0f; lower lr (%g)",
             reference, loss, row[CENTER_STEPS], r->s.lr);
    /* The first loss of the workers may be small by chance, but one that falls is not running away. */
    size_t rows = book->center.count;
    bool falling = !measured && rows > 1 && loss < series_row(&book->center, rows - 2)[CENTER_TRAIN_LOSS];
    return !failed(err) && (final || falling || loss <= GOOD_FACTOR * reference);
}

static void set_fallback(ledger *book, const standing *at, const void *center)
{
    book->fallback.at = *at;
    if (book->fallback.center)
        memcpy(book->fallback.center, center, vector_bytes(book->run));
}

void ledger_reset_fallback(ledger *book)
{
    book->fallback.lowest_loss = INFINITY;
    set_fallback(book, &book->run->at, book->run->center);
}

static void follow_gain(ledger *book, const standing *at, const void *center, double loss)
{
    const run *r = book->run;
    double first = series_row(&book->center, 0)[CENTER_TRAIN_LOSS];
    double lowest = book->fallback.lowest_loss = fmin(fmin(book->fallback.lowest_loss, loss), first);
    if (loss <= lowest + LOST_GAIN * (first - lowest) && at->samples < r->plan.total)
        set_fallback(book, at, center);
}

static void drop_after(series *trace, size_t column, double last)
{
    while (trace->count > 0 && series_row(trace, trace->count - 1)[column] > last)
        trace->count--;
}

void ledger_roll_back(ledger *book, standing *at, void *center)
{
    const struct fallback *good = &book->fallback;
    double *memo = book->memo;
    *at = (standing){.samples = good->at.samples, .steps = good->at.steps, .seconds = at->seconds};
    memcpy(center, good->center, vector_bytes(book->run));
    drop_after(&book->center, CENTER_SAMPLES, (double)at->samples);
    drop_after(&book->workers, WORKER_SECONDS, good->at.seconds);
    book->path.count = MIN(book->path.count, book->center.count);
    memset(book->recent, 0, (size_t)book->run->plan.workers * sizeof *book->recent);
    memo[MEMO_WINDOW_START] = (double)at->steps;
    memo[MEMO_WINDOW_SUM] = memo[MEMO_WINDOW_COUNT] = 0;
    memo[MEMO_BEST_SAMPLES] = fmin(memo[MEMO_BEST_SAMPLES], (double)at->samples);
    if (keeps_best(&book->run->s) || book->center.count == 0)
        return;
    memcpy(book->kept, center, vector_bytes(book->run));
    keep_figures(book, series_row(&book->center, book->center.count - 1));
}

static bool has_lost_patience(const ledger *book, const standing *at, double loss)
{
    const run *r = book->run;
    double best_at = book->memo[MEMO_BEST_SAMPLES], waited = (double)at->samples - best_at;
    if (r->s.has.patience)
        return waited >= (double)r->s.patience * (double)r->goal->rows;
    return r->s.stop_holdout > 0 && loss > OVERFIT_FACTOR * book->memo[MEMO_BEST_LOSS] &&
           waited >= fmax(best_at, OVERFIT_WAIT * (double)r->plan.total);
}

ending ledger_look(ledger *book, const standing *at, const void *center, const evaluation *sums, bool final,
                   error *err)
{
    const run *r = book->run;
    const settings *s = &r->s;
    double row[CENTER_WIDTH], *memo = book->memo;
    fill_row(book, at, sums, row);
    if (s->has.target_accuracy && sums->classified_count == 0)
        fail(err, EASGD_ERR_INPUT, "target-accuracy needs classes and validation data (validate or holdout)");
    if (s->has.patience && sums->validation_count == 0)
        fail(err, EASGD_ERR_INPUT, "patience needs validation data (validate or holdout)");
    if (isnan(row[CENTER_TRAIN_LOSS]) && sums->train_count == 0) /* no worker has reported yet */
        return END_NONE;
    if (final && !r->goal->evaluate && r->full_passes > 0 && !isnan(r->refined_loss) && s->l2 == 0)
        row[CENTER_TRAIN_LOSS] = r->refined_loss;
    if (isfinite(row[CENTER_TRAIN_LOSS]))
        append(book, row, center, err);
    double loss = row[sums->validation_count > 0 ? CENTER_VALIDATION_LOSS : CENTER_TRAIN_LOSS];
    double deciding = sums->stopping_count > 0 ? mean(sums->stopping_loss, sums->stopping_count) : loss;
    bool good = is_good(book, row, center, final, err), best = good && !(deciding >= memo[MEMO_BEST_LOSS]);
    bool on_target = (s->has.target_loss && loss <= s->target_loss) ||
                     (s->has.target_accuracy && row[CENTER_VALIDATION_ACCURACY] >= s->target_accuracy);
    if (failed(err))
        return ending_of_failure(err);
    follow_gain(book, at, center, row[CENTER_TRAIN_LOSS]);
    if (best) {
        memo[MEMO_BEST_LOSS] = deciding;
        memo[MEMO_BEST_SAMPLES] = (double)at->samples;
    }
    bool told_to_stop = monitor_says_stop(book, at, row, center);
    if (on_target || told_to_stop || (keeps_best(s) ? best : good)) {
        memcpy(book->kept, center, vector_bytes(r));
        keep_figures(book, row);
    }
    if (on_target || told_to_stop)
        return on_target ? END_TARGET : END_MONITOR;
    if (has_lost_patience(book, at, deciding))
        return END_PATIENCE;
    return has_settled(book, at->steps) ? END_SETTLED : END_NONE;
}

bool ledger_can_afford_look(const ledger *book, double running_seconds)
{
    return book->look_seconds <= LOOK_SHARE * running_seconds + LOOK_ALLOWANCE;
}

int64_t ledger_affordable_looks(const run *r)
{
    double budget = LOOK_SHARE * r->goal->row_cost * (double)r->plan.total + 1e9 * LOOK_ALLOWANCE;
    return (int64_t)fmax(FEWEST_LOOKS, fmin(budget / fmax(r->goal->evaluation_cost, 1), 1e15));
}

void ledger_show_progress(const ledger *book, int64_t samples, double seconds)
{
    const run *r = book->run;
    if (book->center.count == 0)
        return;
    const double *row = series_row(&book->center, book->center.count - 1);
    char validation[64] = "";
    if (!isnan(row[CENTER_VALIDATION_ACCURACY]))
        snprintf(validation, sizeof validation, "  accuracy %.4f", row[CENTER_VALIDATION_ACCURACY]);
    else if (!isnan(row[CENTER_VALIDATION_LOSS]))
        snprintf(validation, sizeof validation, "  validation %.4g", row[CENTER_VALIDATION_LOSS]);
    bool dealt = r->goal->rows > 0;
    log_progress(r->job->logs, (double)samples / (double)r->plan.total, "%s %.*f  loss %.4g%s  %.0f %s/s",
                 dealt ? "epoch" : "step", dealt ? 2 : 0, (double)samples / (double)MAX(r->goal->rows, 1),
                 row[CENTER_TRAIN_LOSS], validation, (double)samples / seconds, dealt ? "samples" : "steps");
}
