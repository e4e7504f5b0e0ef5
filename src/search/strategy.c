/* The two strategies. The adaptive one screens the grid with short trials, and then narrows in on the best
 * learning rate with pairs of full ones: a short run favours a higher learning rate than a long one, so only
 * full ones can decide. */
#include "search/strategy.h"

#include "base/memory.h"
#include <math.h>
#include <string.h>

static const double lowest_lr = 1e-12, highest_lr = 1e6;

/* With the screening, six full trials stay under a tenth of the default grid's 75. More are run only while
 * the loss changes steeply around the best learning rate. */
enum { USUAL_FULL_TRIALS = 6, MOST_FULL_TRIALS = 60 };

/* A learning rate a is refined with 0.5a, 0.6a ... 1.4a. */
enum { FIRST_TENTH = 5, LAST_TENTH = 14 };

typedef enum direction { DOWN = -1, UP = 1 } direction;

/* Rounds away the error of a product, so that 0.6 x 0.01 and 1.2 x 0.005 are the same learning rate. */
static double tidy(double lr)
{
    char text[NUMBER_TEXT_SIZE];
    snprintf(text, sizeof text, "%.9g", lr);
    return number_parse(text, NULL);
}

easgd_status strategy_read(const settings *s, strategy *out, error *err)
{
    *out = (strategy){.exhaustive = strcmp(s->strategy, "grid") == 0};
    const char *text = s->rates;
    do {
        char *end = NULL;
        double lr = tidy(number_parse(text, &end));
        if (!(lr >= lowest_lr && lr <= highest_lr) || (*end && *end != ',' && *end != ' ') ||
            out->count == MOST_GRID_RATES)
            return fail(err, EASGD_ERR_INPUT,
                        "--rates takes up to %d learning rates from %g to %g, as in 0.01,0.1; not '%s'",
                        MOST_GRID_RATES, lowest_lr, highest_lr, s->rates);
        size_t place = 0;
        while (place < out->count && out->grid[place] < lr)
            place++;
        if (out->grid[place] != lr) {
            memmove(out->grid + place + 1, out->grid + place, (out->count++ - place) * sizeof lr);
            out->grid[place] = lr;
        }
        text = end + strspn(end, ", ");
    } while (*text);
    return EASGD_OK;
}

/* A learning rate of 0 stands for none, and one that the round has already is not added twice. */
static void add_trial(trial_round *round, double lr, bool is_short)
{
    for (size_t i = 0; i < round->count; i++)
        if (round->specs[i].lr == lr)
            return;
    if (lr > 0)
        round->specs[round->count++] = (trial_spec){.lr = lr, .divisor = is_short ? SHORT_DIVISOR : 1};
}

static bool beyond(double lr, double start, direction way) { return way == UP ? lr > start : lr < start; }

/* The next of the learning rates 1, 2, 5 in each decade; 0 past the limits. */
static double next_round_lr(double lr, direction way)
{
    static const double multiples[] = {0.5, 1, 2, 5, 10};
    double next = 0;
    for (size_t i = 0; lr > 0 && i < COUNT_OF(multiples); i++) {
        double point = tidy(multiples[i] * pow(10, floor(log10(lr) + 1e-9)));
        if (beyond(point, lr, way) && (next == 0 || beyond(next, point, way)))
            next = point;
    }
    return next >= lowest_lr && next <= highest_lr ? next : 0;
}

/* The next learning rate of the grid, which goes on past its ends in round learning rates. */
static double next_grid_point(const strategy *rules, double lr, direction way)
{
    bool inside = lr >= rules->grid[0] && lr <= rules->grid[rules->count - 1];
    for (size_t i = 0; inside && i < rules->count; i++) {
        double point = rules->grid[way == UP ? i : rules->count - 1 - i];
        if (beyond(point, lr, way))
            return point;
    }
    return next_round_lr(lr, way);
}

static void add_two_points(const strategy *rules, double from, direction way, bool is_short, trial_round *out)
{
    double first = next_grid_point(rules, from, way);
    add_trial(out, first, is_short);
    add_trial(out, next_grid_point(rules, first, way), is_short);
}

/* Of the refinements of round learning rates, the one nearest the middle between two learning rates; 0 if
 * none lies between. */
static double refinement(double one, double other)
{
    double middle = sqrt(one * other), below = next_round_lr(middle, DOWN), choice = 0;
    double points[] = {below, next_round_lr(below, UP)};
    for (size_t r = 0; r < COUNT_OF(points); r++) {
        for (int tenths = FIRST_TENTH; tenths <= LAST_TENTH; tenths++) {
            double lr = tidy(points[r] * tenths / 10);
            bool between = lr > fmin(one, other) && lr < fmax(one, other);
            if (between && (choice == 0 || fabs(log(lr / middle)) < fabs(log(choice / middle))))
                choice = lr;
        }
    }
    return choice;
}

/* The trials of one length, seen from the best of them. A trial that diverged has an infinite loss. */
typedef struct ranking_so_far {
    size_t count;
    double lowest_lr;
    const double *best, *below, *above; /* rows, or NULL: the best, and its neighbours by learning rate */
} ranking_so_far;

static double loss_of(const double *trial)
{
    return trial[TRIAL_DIVERGED] > 0 ? INFINITY : trial[TRIAL_LOSS];
}

static ranking_so_far standing_of(const series *trials, size_t count, bool is_short)
{
    ranking_so_far now = {.lowest_lr = INFINITY};
    for (size_t i = 0; i < count; i++) {
        const double *trial = series_row(trials, i);
        if ((trial[TRIAL_SHORT] > 0) != is_short)
            continue;
        now.count++;
        now.lowest_lr = fmin(now.lowest_lr, trial[TRIAL_LR]);
        if (loss_of(trial) < (now.best ? loss_of(now.best) : INFINITY))
            now.best = trial;
    }
    for (size_t i = 0; now.best && i < count; i++) {
        const double *trial = series_row(trials, i);
        direction way = trial[TRIAL_LR] > now.best[TRIAL_LR] ? UP : DOWN;
        const double **side = way == UP ? &now.above : &now.below;
        if ((trial[TRIAL_SHORT] > 0) == is_short && trial != now.best &&
            (!*side || beyond((*side)[TRIAL_LR], trial[TRIAL_LR], way)))
            *side = trial;
    }
    return now;
}

/* Whether more than about 1% of the loss may yet be gained: past an open side, or in the wider gap beside the
 * best learning rate, if the loss is a parabola in log(lr) through one of the trials nearby. */
static bool steep(const ranking_so_far *full, const series *trials, size_t count)
{
    double best = loss_of(full->best), lr = full->best[TRIAL_LR];
    const double *below = full->below ? full->below : full->above, *above = full->above ? full->above : below;
    if (below == above && loss_of(below) - best > 0.01 * fabs(best))
        return true;
    double gap = fmax(fabs(log(below[TRIAL_LR] / lr)), fabs(log(above[TRIAL_LR] / lr)));
    for (size_t i = 0; i < count; i++) {
        const double *trial = series_row(trials, i);
        double gaps_away = fmax(fabs(log(trial[TRIAL_LR] / lr)) / gap, 1);
        if (trial[TRIAL_SHORT] == 0 && gaps_away < 2.5 &&
            loss_of(trial) - best > 0.05 * fabs(best) * gaps_away * gaps_away)
            return true;
    }
    return false;
}

/* Adds two more grid points on each side of the best learning rate that has no trial. If all diverged, it
 * goes down. */
static void extend(const strategy *rules, const ranking_so_far *now, bool is_short, trial_round *out)
{
    if (!now->below)
        add_two_points(rules, now->lowest_lr, DOWN, is_short, out);
    if (now->best && !now->above)
        add_two_points(rules, now->best[TRIAL_LR], UP, is_short, out);
}

static void adapt(const strategy *rules, const series *trials, size_t count, trial_round *out)
{
    ranking_so_far screen = standing_of(trials, count, true), full = standing_of(trials, count, false);
    if (full.count == 0) {
        extend(rules, &screen, true, out);
        if (screen.best && out->count == 0)
            add_two_points(rules, screen.best[TRIAL_LR], DOWN, false, out);
        if (screen.best && out->count == 0)
            add_trial(out, screen.best[TRIAL_LR], false);
        return;
    }
    if (full.count >= MOST_FULL_TRIALS ||
        (full.count >= USUAL_FULL_TRIALS && full.best && !steep(&full, trials, count)))
        return;
    extend(rules, &full, false, out);
    if (full.below && full.above) {
        add_trial(out, refinement(full.best[TRIAL_LR], full.below[TRIAL_LR]), false);
        add_trial(out, refinement(full.best[TRIAL_LR], full.above[TRIAL_LR]), false);
    }
}

void strategy_next(const strategy *rules, const series *trials, size_t count, trial_round *out)
{
    out->count = 0;
    if (count > 0 && !rules->exhaustive)
        adapt(rules, trials, count, out);
    for (size_t i = 0; count == 0 && i < rules->count; i++)
        add_trial(out, rules->grid[i], !rules->exhaustive);
    for (size_t i = 0; count == 0 && rules->exhaustive && i < rules->count; i++)
        for (int tenths = FIRST_TENTH; tenths <= LAST_TENTH; tenths++)
            add_trial(out, tidy(rules->grid[i] * tenths / 10), false);
}

double strategy_usual_work(const strategy *rules)
{
    trial_round first;
    strategy_next(rules, NULL, 0, &first);
    return rules->exhaustive ? (double)first.count : (double)first.count / SHORT_DIVISOR + USUAL_FULL_TRIALS;
}
