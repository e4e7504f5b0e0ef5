/* Without bounds, one spectrum gives the score of every ridge. Bounds hold back much of the noise themselves,
 * so the best ridge is another: the search starts from the first, and solves for each ridge that it tries.
 * The degrees of freedom are then those of the columns that no bound holds. */
#include "solve/ridge/choice.h"

#include "base/memory.h"
#include "runfile/ridge_columns.h"
#include "solve/methods.h"
#include "solve/ridge/spectrum.h"
#include <math.h>
#include <stddef.h>
#include <string.h>

/* Of many right-hand sides, this many are scored. A search within bounds goes in steps of about a factor of
 * 2, until the score has failed to fall several times. The curve is kept to some decades past the best. */
enum {
    MOST_SCORED_SIDES = 8,
    BOUNDED_STRIDE = 3,
    BOUNDED_PATIENCE = 2,
    MOST_BOUNDED_TRIALS = 24,
    KEPT_PAST_BEST = 3 * RIDGES_PER_DECADE
};

/* The error of x that is enough for a score, and the share by which a score must fall to be worth going on.
 */
#define SCORING_TOLERANCE 1e-3
#define LEAST_GAIN 1e-4

typedef struct ridge_search {
    solver *solvers, clock; /* the second only counts passes and watches the time */
    linear_system *system;
    size_t sides;
    ridge_fit fits[RIDGE_COUNT];
    double rows[RIDGE_COUNT][RIDGE_WIDTH]; /* the score is NaN for a ridge that was not tried */
} ridge_search;

static solver *select_scored(const ridge_search *search, size_t k)
{
    solver *s = &search->solvers[k * system_side_count(search->system) / search->sides];
    system_select_side(search->system, s->side);
    return s;
}

/* A side of zeros fits any ridge, and must not hide the others. */
static void add_fit(const ridge_search *search, const ridge_fit *fit, bool first, double *row)
{
    double share = 1 / (double)search->sides, rows = (double)search->system->observations;
    if (first) {
        row[RIDGE_SCORE] = row[RIDGE_RESIDUAL_NORM] = 1;
        row[RIDGE_FREEDOM] = 0;
    }
    if (fit->squares > 0 || search->sides == 1) {
        row[RIDGE_SCORE] *= pow(ridge_score(fit, search->system->observations), share);
        row[RIDGE_RESIDUAL_NORM] *= pow(fit->squares, share / 2);
    }
    row[RIDGE_FREEDOM] += share * (rows - fit->slack);
}

/* The largest ridge whose score is the lowest but for rounding; RIDGE_COUNT if none was tried. */
static size_t best_row(const ridge_search *search)
{
    size_t best = RIDGE_COUNT;
    for (size_t i = 0; i < RIDGE_COUNT; i++) {
        double score = search->rows[i][RIDGE_SCORE];
        if (!isnan(score) && (best == RIDGE_COUNT || score < (1 - 1e-12) * search->rows[best][RIDGE_SCORE]))
            best = i;
    }
    comm_broadcast(search->system->world, 0, &best, sizeof best);
    return best;
}

static void forget_scores(ridge_search *search, size_t from)
{
    for (size_t i = from; i < RIDGE_COUNT; i++)
        search->rows[i][RIDGE_SCORE] = NAN;
}

static void score_without_bounds(ridge_search *search, error *err)
{
    size_t count = RIDGE_COUNT;
    for (size_t k = 0; k < search->sides && count > 0; k++) {
        select_scored(search, k);
        count = spectrum_fit(&search->clock, search->system, count, search->fits, err);
        for (size_t i = 0; i < count; i++)
            add_fit(search, &search->fits[i], k == 0, search->rows[i]);
    }
    forget_scores(search, count);
}

/* The fit of a solved problem. False if the search has ended. */
static bool fit_face(ridge_search *search, const solver *solved, ridge_fit *fit, error *err)
{
    const linear_system *system = search->system;
    linear_system face = {0};
    bool *unfixed = allocate(system->n, sizeof *unfixed, err), fitted = true;
    if (comm_agree(system->world, err) != EASGD_OK) {
        free(unfixed);
        return false;
    }
    for (size_t j = 0; j < system->n; j++)
        unfixed[j] = !box_touches(&solved->bounds, j, solved->x[j]);
    comm_broadcast(system->world, 0, unfixed, system->n * sizeof *unfixed);
    *fit = (ridge_fit){.ridge = system->ridge,
                       .slack = (double)(system->observations - (system->n - system->penalised))};
    if (memchr(unfixed, true, system->penalised))
        fitted = system_restrict(system, unfixed, solved->x, &face, err) == EASGD_OK &&
                 spectrum_fit(&search->clock, &face, 1, fit, err) == 1;
    fit->squares = solved->estimate.residual_norm * solved->estimate.residual_norm;
    system_free(&face);
    free(unfixed);
    return fitted;
}

/* Each side starts from its x at the last ridge. False if the search has ended. */
static bool score_within_bounds(ridge_search *search, size_t i, error *err)
{
    linear_system *system = search->system;
    bool going = system_set_ridge(system, search->rows[i][RIDGE_L2], err) == EASGD_OK;
    for (size_t k = 0; going && k < search->sides; k++) {
        solver *s = select_scored(search, k), trial;
        ridge_fit fit;
        going = solver_create_inner(s, system, &trial, err) == EASGD_OK;
        if (going) {
            memcpy(trial.x, s->x, system->n * sizeof *s->x);
            trial.bounds = s->bounds;
            trial.tolerance = SCORING_TOLERANCE;
            solve_within_bounds(&trial, err);
            search->clock.samples += trial.samples;
            memcpy(s->x, trial.x, system->n * sizeof *s->x);
            going = !failed(err) && trial.stop == &solve_settled && fit_face(search, &trial, &fit, err);
        }
        if (going)
            add_fit(search, &fit, k == 0, search->rows[i]);
        solver_free(&trial);
    }
    search->rows[i][RIDGE_SCORE] = going ? search->rows[i][RIDGE_SCORE] : NAN;
    return going;
}

static void search_within_bounds(ridge_search *search, size_t start, error *err)
{
    forget_scores(search, 0);
    if (!score_within_bounds(search, start, err))
        return;
    for (ptrdiff_t stride = -BOUNDED_STRIDE; stride <= BOUNDED_STRIDE;
         stride += 2 * (ptrdiff_t)BOUNDED_STRIDE) {
        ptrdiff_t at = (ptrdiff_t)start + stride;
        for (int misses = 0, trials = 0;
             misses < BOUNDED_PATIENCE && trials < MOST_BOUNDED_TRIALS && at >= 0 && at < RIDGE_COUNT;
             at += stride, trials++) {
            double lowest = search->rows[best_row(search)][RIDGE_SCORE];
            if (!score_within_bounds(search, (size_t)at, err))
                return;
            misses = agreed(search->system->world, search->rows[at][RIDGE_SCORE] < (1 - LEAST_GAIN) * lowest)
                         ? 0
                         : misses + 1;
        }
    }
}

/* No singular value is above the Frobenius norm, and ten times its square leaves little of x. */
static double top_ridge(const ridge_search *search)
{
    double *norms = search->clock.x;
    system_column_norms(search->system, norms);
    double frobenius = vector_norm(search->system->penalised, norms);
    double top = frobenius > 0 ? pow(10, ceil(2 * log10(frobenius) + 1)) : 1;
    comm_broadcast(search->system->world, 0, &top, sizeof top);
    return top;
}

static void search_ridges(ridge_search *search, series *curve, error *err)
{
    double top = top_ridge(search);
    for (size_t i = 0; i < RIDGE_COUNT; i++)
        search->rows[i][RIDGE_L2] = search->fits[i].ridge = top * pow(10, -(double)i / RIDGES_PER_DECADE);
    score_without_bounds(search, err);
    size_t best = best_row(search);
    if (best < RIDGE_COUNT && search->solvers->bounds.count > 0 && !failed(err)) {
        search_within_bounds(search, best, err);
        size_t bounded = best_row(search);
        best = bounded < RIDGE_COUNT ? bounded : best;
    }
    for (size_t i = 0; i < MIN(RIDGE_COUNT, best + KEPT_PAST_BEST); i++)
        if (!isnan(search->rows[i][RIDGE_SCORE]))
            series_append(curve, search->rows[i], err);
    system_set_ridge(search->system, best < RIDGE_COUNT ? search->rows[best][RIDGE_L2] : 0, err);
}

easgd_status ridge_choose(solver *solvers, linear_system *system, series *curve, error *err)
{
    if (system->penalised == 0 || system->observations <= system->n - system->penalised + 1)
        return fail(err, EASGD_ERR_INPUT,
                    "a system of %zu x %zu is too small for --l2 auto to cross-validate; give a number",
                    system->observations, system->n);
    ridge_search *search = allocate(1, sizeof *search, err);
    if (comm_agree(system->world, err) == EASGD_OK &&
        solver_create_inner(solvers, system, &search->clock, err) == EASGD_OK) {
        search->solvers = solvers;
        search->system = system;
        search->sides = MIN(system_side_count(system), MOST_SCORED_SIDES);
        search_ridges(search, curve, err);
        solvers->samples += search->clock.samples;
        system_select_side(system, 0);
    }
    if (search)
        solver_free(&search->clock);
    free(search);
    return err->status;
}
