/* Each round keeps the best third and runs three times as long. A trial starts afresh with a schedule of its
 * own length, since a run that is cut off at a high learning rate says little of where it would end. */
#include "search/halving.h"

#include "base/memory.h"
#include <math.h>

enum { FACTOR = 3, FINALISTS = 3 };

/* A combination's latest trial. */
typedef struct standing {
    size_t combination;
    int divisor;
    double loss; /* infinite if it failed */
} standing;

static size_t survivors(size_t count) { return MAX((count + FACTOR - 1) / FACTOR, FINALISTS); }

/* No round is shorter than a ninth, since what a penalty or dropout gains shows only late. A first round is
 * left out where it would cost more than it saves. */
static int first_divisor(const halving *rules)
{
    size_t count = rules->combinations;
    if (rules->exhaustive || count + (size_t)FACTOR * FINALISTS >= FACTOR * count)
        return 1;
    return survivors(count) > FINALISTS ? FACTOR * FACTOR : FACTOR;
}

/* Those that came furthest first, and of them the best. */
static int by_promise(const void *one, const void *other)
{
    const standing *a = one, *b = other;
    if (a->divisor != b->divisor)
        return a->divisor < b->divisor ? -1 : 1;
    if (a->loss != b->loss)
        return a->loss < b->loss ? -1 : 1;
    return a->combination < b->combination ? -1 : 1;
}

void halving_next(const halving *rules, const series *trials, size_t count, trial_round *out)
{
    standing latest[MOST_COMBINATIONS] = {0};
    int longest = 0; /* the least divisor so far, leaving out trials that had no short form */
    bool has_finalist = false;
    out->count = 0;
    for (size_t c = 1; count == 0 && c <= rules->combinations; c++)
        out->specs[out->count++] = (trial_spec){.divisor = first_divisor(rules), .combination = c};
    for (size_t i = 0; i < count; i++) {
        const double *trial = series_row(trials, i);
        if (!(trial[TRIAL_COMBINATION] >= 1 && trial[TRIAL_COMBINATION] <= (double)rules->combinations &&
              trial[TRIAL_SHARE] >= 1.0 / MOST_COMBINATIONS))
            continue;
        standing now = {(size_t)trial[TRIAL_COMBINATION], (int)lround(1 / trial[TRIAL_SHARE]),
                        fmin(trial[TRIAL_LOSS], INFINITY)};
        bool promoted = i >= rules->combinations;
        if (now.divisor > 1 || promoted)
            longest = now.divisor;
        has_finalist |= promoted && now.divisor == 1 && isfinite(now.loss);
        latest[now.combination - 1] = now;
    }
    size_t waiting = 0, in_last_round = 0;
    for (size_t c = 0; c < rules->combinations && !has_finalist; c++) {
        if (latest[c].divisor > 1 && isfinite(latest[c].loss)) {
            in_last_round += latest[c].divisor == longest;
            latest[waiting++] = latest[c];
        }
    }
    /* If every finalist has failed, the next best take their places. */
    size_t kept = MIN(survivors(in_last_round), waiting);
    qsort(latest, waiting, sizeof *latest, by_promise);
    for (size_t i = 0; i < kept; i++)
        out->specs[out->count++] = (trial_spec){.divisor = kept > FINALISTS ? MAX(longest / FACTOR, 1) : 1,
                                                .combination = latest[i].combination};
}

double halving_usual_work(const halving *rules)
{
    double work = 0;
    size_t count = rules->combinations;
    for (int divisor = first_divisor(rules); divisor > 0; divisor /= FACTOR, count = survivors(count))
        work += (double)count / divisor;
    return work;
}
