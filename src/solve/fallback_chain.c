/* The default method. Kaczmarz goes first where it can win. Then come factorisations, from the cheapest to
 * the one that cannot fail, and before each LSQR may spend half of what it would cost. Every stage checks its
 * own answer, so a wrong guess here loses time and nothing else. */
#include "base/memory.h"
#include "solve/factors/band.h"
#include "solve/factors/gram_or_r.h"
#include "solve/factors/null_space.h"
#include "solve/methods.h"
#include <math.h>
#include <string.h>

/* Iterations that LSQR needs on the best of systems, and after which a sparse one is searched for a band. */
enum { FEWEST_ITERATIONS = 12, ITERATIONS_BEFORE_BAND = 60 };

typedef struct fallback_chain {
    solver *s;
    bool lsqr_only;
    int64_t budget_tried;
    linear_system transposed; /* of a wide system, once it is needed */
    double *start;
} fallback_chain;

static bool is_wide(const linear_system *system) { return system->rows < system->n; }

/* The system or its transpose, whichever is tall. */
static const linear_system *tall_system(fallback_chain *chain, error *err)
{
    if (!is_wide(chain->s->system))
        return chain->s->system;
    if (!chain->transposed.world)
        system_transpose(chain->s->system, &chain->transposed, err);
    return &chain->transposed;
}

/* A new run starts its Krylov space over, so it is worth making only with a much larger budget. */
static void try_lsqr(fallback_chain *chain, double iterations, error *err)
{
    if (!solver_running(chain->s, err) || iterations < FEWEST_ITERATIONS ||
        iterations < 2 * (double)chain->budget_tried)
        return;
    chain->budget_tried = (int64_t)fmin(iterations, 1e15);
    iterate_with_scaling(chain->s, chain->budget_tried, err);
}

static void finish_with(fallback_chain *chain, const factor *f, bool trusted, error *err)
{
    solver *s = chain->s;
    if (is_wide(s->system)) {
        refine_wide(s, f, err);
        return;
    }
    if (chain->lsqr_only) {
        solver_forget(s);
        memcpy(s->x, chain->start, f->n * sizeof *s->x);
        iterate_with_factor(s, f, FEWEST_ITERATIONS, err);
        s->estimate.rank = (double)f->rank;
        if (s->stop == &solve_settled &&
            agreed(s->system->world, solver_is_small(s) || s->estimate.floor > s->tolerance))
            s->stop = NULL;
        memcpy(chain->start, s->x, f->n * sizeof *s->x);
    }
    if (solver_running(s, err))
        refine(s, f, trusted, chain->start, err);
}

/* Under the shift lie null vectors, or small singular values that LSQR can make up for. It would lose the
 * solution of least norm in a null space, so its answer counts only well short of one. */
static void finish_with_shifted(fallback_chain *chain, factor *f, error *err)
{
    solver *s = chain->s;
    if (null_space_find(s, f, err)) {
        factor_project(f, chain->start);
        refine(s, f, true, chain->start, err);
    }
    if (!solver_running(s, err) || f->nullity > 0)
        return;
    memcpy(chain->start, s->x, f->n * sizeof *s->x);
    double budget =
        gram_or_r_cost(s->system, by_qr) / (system_pass_cost(s->system) + 8 * (double)(f->leading * f->n));
    double condition = iterate_with_factor(s, f, (int64_t)fmin(budget / 2, 5000), err);
    if (s->stop == &solve_settled && agreed(s->system->world, condition < 1e13)) {
        s->estimate.rank = (double)f->n;
    } else if (!s->stop || s->stop == &solve_settled) {
        s->stop = NULL;
        solver_forget(s);
        s->estimate.condition = s->estimate.amplification = NAN;
        memcpy(s->x, chain->start, f->n * sizeof *s->x);
    }
}

static void try_factor(fallback_chain *chain, factor_method how, error *err)
{
    static const char *const names[] = {
        [BY_GRAM] = "cholesky", [BY_BANDED_GRAM] = "banded cholesky", [BY_QR] = "qr"};
    solver *s = chain->s;
    if (!solver_running(s, err) || !gram_or_r_fits(s->system, how))
        return;
    /* A pass costs more with each right-hand side, and the factor does not. */
    double pass_cost = system_pass_cost(s->system) * (1 + (double)s->later_sides / 4);
    if (!s->config->standard_errors)
        try_lsqr(chain, gram_or_r_cost(s->system, how) / pass_cost / 2, err);
    const linear_system *tall = solver_running(s, err) ? tall_system(chain, err) : NULL;
    factor f;
    if (!solver_running(s, err) || !gram_or_r_factorise(s, tall, how, &f, chain->start, err))
        return;
    solver_use(s, names[how.kind]);
    s->samples += (int64_t)s->system->rows;
    if (how.shifted)
        finish_with_shifted(chain, &f, err);
    else
        finish_with(chain, &f, how.kind == BY_QR, err);
    bool preconditions = how.shifted && f.nullity == 0;
    solver_keep_factor(s, &f,
                       is_wide(s->system) ? KEPT_OF_TRANSPOSE
                       : preconditions    ? KEPT_PRECONDITIONER
                                          : KEPT_OF_A);
}

/* QR would treat sparse rows as dense, so for them a Gram matrix gets a second chance. */
static void try_gram(fallback_chain *chain, factor_method how, error *err)
{
    const linear_system *system = chain->s->system;
    try_factor(chain, how, err);
    how.shifted = true;
    if (system->sparse && !is_wide(system) && !chain->s->config->standard_errors &&
        gram_or_r_cost(system, by_qr) > 1e9)
        try_factor(chain, how, err);
}

static void try_kaczmarz(fallback_chain *chain, error *err)
{
    const linear_system *system = chain->s->system;
    size_t rows = block_rows(system);
    if (chain->lsqr_only || system->rows < 3 * rows || chain->s->config->standard_errors ||
        !solver_running(chain->s, err))
        return;
    factor_method rough = {.kind = BY_GRAM, .type = ELEMENT_F32};
    linear_system sample = {.world = system->world,
                            .n = system->n,
                            .rows = rows,
                            .sparse = system->sparse,
                            .entries = system->entries * (double)rows / (double)system->rows};
    if (gram_or_r_cost(&sample, by_gram) > 2 * system_pass_cost(system)) {
        if (system->ridge == 0 && chain->s->later_sides == 0)
            kaczmarz_stage_sweeps(chain->s, err);
        return;
    }
    /* Products in float32 halve the cost of a Gram matrix, and a second pass restores the digits. */
    if (kaczmarz_stage_block(chain->s, err) < 100 && !system->sparse && system->n >= 48)
        try_factor(chain, rough, err);
}

static void try_band(fallback_chain *chain, error *err)
{
    const linear_system *system = chain->s->system;
    double dense_cost = gram_or_r_cost(system, by_gram);
    if (!system->sparse || dense_cost < 4 * ITERATIONS_BEFORE_BAND * system_pass_cost(system))
        return;
    if (!chain->s->config->standard_errors)
        try_lsqr(chain, ITERATIONS_BEFORE_BAND, err);
    const linear_system *tall = solver_running(chain->s, err) ? tall_system(chain, err) : NULL;
    if (!tall || failed(err))
        return;
    int32_t *places = allocate(tall->n, sizeof *places, err);
    size_t bandwidth = comm_agree(tall->world, err) == EASGD_OK ? band_find(tall, places, err) : tall->n;
    if (bandwidth < tall->n / 4)
        try_gram(chain,
                 (factor_method){
                     .kind = BY_BANDED_GRAM, .type = ELEMENT_F64, .bandwidth = bandwidth, .places = places},
                 err);
    free(places);
}

static void run_chain(solver *s, bool lsqr_only, error *err)
{
    const linear_system *system = s->system;
    fallback_chain chain = {
        .s = s, .lsqr_only = lsqr_only, .start = allocate(system->n, sizeof(double), err)};
    if (comm_agree(system->world, err) == EASGD_OK && !isnan(s->stop_residual))
        iterate_to_residual(s, residual_search_budget(system), err);
    if (!failed(err) && gram_or_r_cost(system, by_qr) > NEGLIGIBLE_COST) {
        try_kaczmarz(&chain, err);
        try_band(&chain, err);
        try_gram(&chain, by_gram, err);
    } else {
        chain.budget_tried = INT32_MAX;
    }
    try_factor(&chain, by_qr, err);
    if (solver_running(s, err) && !gram_or_r_fits(system, by_qr))
        try_lsqr(&chain, fmax(100 * (double)MIN(system->rows, system->n), 2 * (double)chain.budget_tried),
                 err);
    if (!s->stop)
        s->stop = &solve_stalled;
    system_free(&chain.transposed);
    free(chain.start);
}

void solve_by_default(solver *s, error *err)
{
    if (s->bounds.count > 0)
        solve_within_bounds(s, err);
    else
        run_chain(s, s->config->method == SOLVE_LSQR, err);
}
