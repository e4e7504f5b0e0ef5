/* Judges from what their files store whether runs can be compared. */
#include "report/comparison/groups.h"

#include "base/memory.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

static const char training_key[] = "fingerprint of the training data",
                  validation_key[] = "fingerprint of the validation data";

static bool both_have_equal(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool agree_on(const json_t *a, const json_t *b, const char *key)
{
    return both_have_equal(a, b, key) || (!json_object_get(a, key) && !json_object_get(b, key));
}

/* `usual` stands for the setting in a file that is older than its option. */
static bool same_choice(const run_view *a, const run_view *b, const char *key, const char *usual)
{
    const char *first = member_text(a->settings, key), *second = member_text(b->settings, key);
    return strcmp(*first ? first : usual, *second ? second : usual) == 0;
}

static bool same_loss(const run_view *a, const run_view *b)
{
    if (!both_have_equal(a->identity, b->identity, "classes"))
        return false;
    if (member_number(a->identity, "classes") > 0)
        return same_choice(a, b, "class_weights", "");
    return same_choice(a, b, "loss", "squared") && same_choice(a, b, "target_scale", "linear") &&
           agree_on(a->settings, b->settings, "huber_delta");
}

static bool same_holdout(const run_view *a, const run_view *b)
{
    double share = fmax(member_number(a->settings, "holdout"), 0);
    return share == fmax(member_number(b->settings, "holdout"), 0) &&
           (share == 0 || agree_on(a->settings, b->settings, "seed"));
}

bool same_data(const run_view *a, const run_view *b)
{
    return both_have_equal(a->identity, b->identity, training_key) &&
           agree_on(a->identity, b->identity, validation_key) && same_holdout(a, b);
}

/* The data's fingerprints change with the features, and with the rows that a network sets aside to stop on.
 * That of the scored labels does not. */
static bool same_scored_rows(const run_view *a, const run_view *b)
{
    return same_data(a, b) || both_have_equal(a->identity, b->identity, validation_key) ||
           (same_holdout(a, b) && both_have_equal(a->predictions, b->predictions, "split") &&
            both_have_equal(a->predictions, b->predictions, "label_fingerprint"));
}

/* A solve stores no fingerprint, but from x = 0 its first residual is the norm of b. */
static double first_residual(const run_view *run)
{
    const double *row = run->center.count > 0 ? series_row(&run->center, 0) : NULL;
    return row && row[CENTER_STEPS] == 0 ? row[CENTER_RESIDUAL_NORM] : NAN;
}

static bool comparable(const run_view *a, const run_view *b)
{
    if (isnan(first_residual(a)))
        return same_loss(a, b) && same_scored_rows(a, b);
    return fabs(first_residual(a) - first_residual(b)) <= 1e-12 * first_residual(a) &&
           both_have_equal(a->summary, b->summary, "rows") &&
           both_have_equal(a->summary, b->summary, "columns");
}

void comparable_groups(const run_view *runs, size_t count, size_t *groups)
{
    /* Each run first points to the earliest run of its group. A later run may link two groups. */
    for (size_t r = 0; r < count; r++) {
        groups[r] = r;
        for (size_t other = 0; other < r; other++) {
            size_t kept = MIN(groups[r], groups[other]), merged = MAX(groups[r], groups[other]);
            if (kept == merged || !comparable(&runs[r], &runs[other]))
                continue;
            for (size_t i = 0; i <= r; i++)
                groups[i] = groups[i] == merged ? kept : groups[i];
        }
    }
    for (size_t r = 0, found = 0; r < count; r++)
        groups[r] = groups[r] == r ? ++found : groups[groups[r]];
}
