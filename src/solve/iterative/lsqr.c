/* LSQR (Paige and Saunders 1982) on A N, with one fused pass an iteration.
 *
 * A small residual does not bound the error unless the smallest singular value is known, and the iteration
 * may not have met it yet. So a probe runs in the other lane: A N e = 0 from a normal vector e, which has a
 * part along every singular vector. Once e has shrunk to nearly nothing, the iteration has met them all. If A
 * N e vanishes while e does not, A has a null space. */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "solve/iterative/bidiagonal.h"
#include "solve/methods.h"
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* Restarts from a recomputed residual. */
enum { MOST_CYCLES = 6 };

typedef struct lane {
    bool active;
    double alpha, beta, rho_bar, rho, theta;
    double residual, gradient; /* by the recurrences: |A x - b| and |N^T A^T (A x - b)| */
    double *v, *direction;
    double *point; /* x, or the probe's e, which is kept in the coordinates of A N */
} lane;

typedef struct iteration {
    solver *s;
    const factor *f;
    lane lanes[LANE_COUNT];
    double *images, *products, *spare; /* N v and A^T u for each lane, and n more numbers */
    double *u;
    int64_t budget;
    bool shortens; /* x is to be shortened if there is a null space, which takes most of the tolerance */

    /* What the probe has found of A N. `smallest` is 0 until it has finished. */
    double probe_length, probe_gradient, largest, smallest;
    bool deficient;
    bidiagonal_entry *bidiagonal;
    size_t entries, capacity;
} iteration;

/* Takes the next u and v of the bidiagonalisation from a pass. u stays unnormalised, and beta is its length.
 */
static void absorb(iteration *it, int index, double squares)
{
    lane *l = &it->lanes[index];
    size_t rank = it->f->rank;
    l->beta = sqrt(squares);
    l->alpha = 0;
    if (l->beta == 0)
        return;
    factor_apply_transposed(it->f, it->products + (size_t)index * it->f->n, it->spare);
    vector_blend(ELEMENT_F64, rank, 1 / l->beta, it->spare, -l->beta, l->v);
    l->alpha = vector_norm(rank, l->v);
    if (l->alpha > 0)
        cblas_dscal((int)rank, 1 / l->alpha, l->v, 1);
}

/* Starts each lane from its recomputed residual. Returns the data's. */
static double restart(iteration *it)
{
    size_t n = it->f->n;
    memcpy(it->images, it->s->x, n * sizeof(double));
    factor_apply(it->f, it->lanes[LANE_PROBE].point, it->images + n);
    fused_pass pass = {.v = it->images, .w = it->products, .u = it->u, .restart = true, .keep = {-1}};
    double data_squares = system_pass(it->s->system, &pass);
    for (int index = 0; index < LANE_COUNT; index++) {
        lane *l = &it->lanes[index];
        memset(l->v, 0, n * sizeof(double));
        absorb(it, index, pass.squares[index]);
        l->active = index == LANE_SYSTEM || it->smallest == 0;
        l->rho_bar = l->alpha;
        l->rho = 1;
        l->theta = 0;
        l->residual = l->beta;
        l->gradient = l->alpha * l->beta;
    }
    return sqrt(data_squares);
}

static void rotate(lane *l, size_t size)
{
    l->rho = hypot(l->rho_bar, l->beta);
    double cosine = l->rho_bar / l->rho, sine = l->beta / l->rho;
    cblas_daxpy((int)size, -cosine * l->residual / l->rho, l->direction, 1, l->point, 1);
    l->theta = sine * l->alpha;
    l->rho_bar = -cosine * l->alpha;
    l->residual *= sine;
    l->gradient = l->residual * fabs(l->rho_bar);
}

static void advance(iteration *it)
{
    size_t n = it->f->n, sizes[LANE_COUNT] = {n, it->f->rank};
    fused_pass pass = {.v = it->images, .w = it->products, .u = it->u};
    for (int index = 0; index < LANE_COUNT; index++) {
        lane *l = &it->lanes[index];
        double *image = it->images + (size_t)index * n;
        if (!l->active) {
            memset(image, 0, n * sizeof *image);
            continue;
        }
        factor_apply(it->f, l->v, image);
        pass.keep[index] = -l->alpha / l->beta;
        vector_blend(ELEMENT_F64, sizes[index], 1, index == LANE_SYSTEM ? image : l->v, -l->theta / l->rho,
                     l->direction);
    }
    system_pass(it->s->system, &pass);
    for (int index = 0; index < LANE_COUNT; index++) {
        lane *l = &it->lanes[index];
        if (!l->active)
            continue;
        double alpha = l->alpha;
        absorb(it, index, pass.squares[index]);
        it->largest = fmax(it->largest, fmax(hypot(alpha, l->beta), hypot(l->alpha, l->beta)));
        rotate(l, sizes[index]);
    }
}

static void watch_probe(iteration *it)
{
    lane *probe = &it->lanes[LANE_PROBE];
    if (!probe->active)
        return;
    bool shrunk = vector_norm(it->f->rank, probe->point) <= PROBE_SHRUNK;
    bool spent =
        !(probe->residual > 16 * DBL_EPSILON * it->largest * it->probe_length && probe->gradient > 0);
    const comm *world = it->s->system->world;
    if (!agreed(world, shrunk || spent))
        return;
    probe->active = false;
    it->deficient = agreed(world, !shrunk);
    it->s->estimate.nullity = cblas_ddot((int)it->f->rank, probe->point, 1, probe->point, 1);
    for (size_t j = 0; j < it->f->n; j++)
        it->s->estimate.nullity += it->f->scale[j] == 0;
    it->s->tolerance /= it->deficient && it->shortens ? 16 : 1;
    it->smallest = bidiagonal_smallest(it->bidiagonal, it->entries);
    double scale = vector_norm(it->f->n, it->f->scale) / sqrt((double)it->f->n);
    it->s->estimate.amplification =
        it->f->triangle ? NAN
                        : scale * it->probe_gradient * bidiagonal_amplification(it->bidiagonal, it->entries);
}

/* Bounds the error by the lane's residual and gradient, with a margin for a singular value found from above.
 */
static void check_accuracy(iteration *it)
{
    solver *s = it->s;
    const lane *l = &it->lanes[LANE_SYSTEM];
    conditioning norms = it->f->norms;
    norms.largest *= it->largest;
    norms.scaled_largest *= it->largest;
    norms.inverse /= it->smallest;
    norms.scaled_inverse /= it->smallest;
    norms.null_weight = it->deficient ? norms.largest : norms.null_weight;
    s->kept.norms = norms;
    s->kept.smallest = it->smallest;
    s->estimate.condition = norms.largest * norms.inverse;
    s->estimate.inverse = norms.inverse;
    s->estimate.floor = rounding_floor(it->f, &norms, s->x, l->residual);
    s->estimate.error = relative(1.5 * norms.inverse * fmin(l->residual, l->gradient / it->smallest),
                                 vector_norm(it->f->n, s->x));
}

/* The system's lane rests when it has arrived, or when more steps would only feed rounding into a null space.
 */
static void watch_system(iteration *it, double first_residual)
{
    solver *s = it->s;
    lane *l = &it->lanes[LANE_SYSTEM];
    bool going = l->gradient > 2 * DBL_EPSILON * it->largest * l->residual &&
                 l->residual > DBL_EPSILON * first_residual;
    if (it->smallest > 0) {
        check_accuracy(it);
        going &= s->estimate.error > fmax(0.9 * s->tolerance - s->estimate.floor, s->estimate.floor / 16);
        solver_forget(s); /* only a recomputed residual counts */
    }
    l->active = agreed(s->system->world, l->active && going);
}

/* False if it had to stop before both lanes came to rest. */
static bool run_cycle(iteration *it, error *err)
{
    solver *s = it->s;
    const linear_system *system = s->system;
    lane *main_lane = &it->lanes[LANE_SYSTEM], *probe = &it->lanes[LANE_PROBE];
    double first_residual = main_lane->residual;
    for (;;) {
        watch_probe(it);
        watch_system(it, first_residual);
        if (!main_lane->active && !probe->active)
            return true;
        if (probe->active && it->entries == it->capacity) {
            reserve(&it->bidiagonal, &it->capacity, it->entries + 1, sizeof *it->bidiagonal, err);
            comm_agree(system->world, err);
        }
        if (failed(err) || it->budget-- <= 0 || !solver_may_continue(s))
            return false;
        advance(it);
        if (probe->active)
            it->bidiagonal[it->entries++] = (bidiagonal_entry){.rho = probe->rho, .theta = probe->theta};
        solver_count_pass(s);
        double penalty = system->ridge > 0 ? sqrt(system->ridge) * vector_norm(system->penalised, s->x) : 0;
        double residual_norm =
            sqrt(fmax(0, (main_lane->residual - penalty) * (main_lane->residual + penalty)));
        solver_observe(s, s->x, residual_norm);
        if (solver_reached_residual(s, residual_norm))
            return false;
    }
}

/* The bound from a recomputed residual can stay high on an ill-conditioned system, since the rounding of x
 * itself is in it. A further cycle that hardly moves x then shows what the error was. */
static void run_cycles(iteration *it, double *before, error *err)
{
    solver *s = it->s;
    size_t n = it->f->n;
    double moved = INFINITY;
    for (int cycle = 0; cycle <= MOST_CYCLES; cycle++) {
        double residual_norm = restart(it);
        s->samples += (int64_t)s->system->rows;
        s->estimate.residual_norm = residual_norm;
        solver_observe(s, s->x, residual_norm);
        if (cycle == 0) {
            it->probe_gradient = it->lanes[LANE_PROBE].gradient;
        } else {
            check_accuracy(it);
            s->estimate.error = fmin(s->estimate.error, moved);
            if (agreed(s->system->world, solver_is_close(s))) {
                s->stop = &solve_settled;
                return;
            }
        }
        memcpy(before, s->x, n * sizeof *before);
        solver_forget(s);
        bool whole = cycle < MOST_CYCLES && run_cycle(it, err);
        if (whole || (s->stop && it->smallest > 0))
            check_accuracy(it);
        if (!whole)
            return;
        cblas_daxpy((int)n, -1, s->x, 1, before, 1);
        moved = cycle > 0 ? s->estimate.error + relative(vector_norm(n, before), vector_norm(n, s->x)) / 4
                          : INFINITY;
    }
}

/* |A D e| <= accuracy x the smallest singular value puts e within `accuracy` of the null space of A D, and
 * the probe's lane takes it there by the shortest way. Returns the distance that is left, or NaN if it had to
 * stop. */
static double project_probe(iteration *it, double accuracy)
{
    solver *s = it->s;
    lane *probe = &it->lanes[LANE_PROBE];
    double rounding = 16 * DBL_EPSILON * it->largest * vector_norm(it->f->n, probe->point);
    double residual_norm = restart(it);
    it->lanes[LANE_SYSTEM].active = false;
    probe->active = true;
    s->samples += (int64_t)s->system->rows;
    while (agreed(s->system->world,
                  probe->residual > fmax(accuracy * it->smallest, rounding) && probe->gradient > 0)) {
        if (it->budget-- <= 0 || !solver_may_continue(s))
            return NAN;
        advance(it);
        solver_count_pass(s);
        solver_observe(s, s->x, residual_norm);
    }
    return probe->residual / it->smallest;
}

/* Scaled LSQR leaves x with a part in the null space. Conjugate gradients remove it, by minimising |x + D t|
 * over the null space of A D. Each of their steps takes a projection, but there are at most as many as null
 * vectors, where LSQR without scaling meets every size of column. `direction` is scratch. False if x is not
 * close. */
static bool shorten(iteration *it, double *direction)
{
    enum { MOST_PROJECTIONS = 40 };
    solver *s = it->s;
    size_t n = it->f->n;
    const double *scale = it->f->scale;
    double *gradient = it->lanes[LANE_PROBE].point, *step = it->spare;
    double longest = it->f->norms.largest, length = vector_norm(n, s->x);
    double distance = s->estimate.error * length, rounding = s->estimate.floor * length, squares = INFINITY,
           drift = 0;
    factor_apply_transposed(it->f, s->x, gradient);
    s->stop = NULL;
    for (int round = 0; round < MOST_PROJECTIONS; round++) {
        double miss = project_probe(it, s->tolerance * length / longest / 16), before = squares;
        if (isnan(miss))
            break;
        squares = cblas_ddot((int)n, gradient, 1, gradient, 1);
        s->estimate.error = relative(distance + sqrt(squares) * longest, length);
        s->estimate.floor = relative(rounding, length);
        if (agreed(s->system->world, solver_is_close(s))) {
            s->stop = &solve_settled;
            return true;
        }
        vector_blend(ELEMENT_F64, n, -1, gradient, squares / before, direction);
        drift = miss + squares / before * drift;
        factor_apply(it->f, direction, step);
        double share = squares / cblas_ddot((int)n, step, 1, step, 1);
        distance += share * drift * it->f->norms.inverse;
        if (!agreed(s->system->world, distance <= fmax(s->tolerance * length, 8 * rounding)))
            break;
        for (size_t j = 0; j < n; j++) {
            s->x[j] += share * step[j];
            gradient[j] += share * scale[j] * step[j];
        }
        length = vector_norm(n, s->x);
    }
    solver_forget(s);
    return false;
}

/* Returns the condition number of A N: infinite if that has a null space, and NaN if the probe is unfinished.
 * If `shortened` is given, it tells whether x was rid of its part in such a space. */
static double iterate(solver *s, const factor *f, int64_t *budget, bool *shortened, error *err)
{
    size_t n = f->n;
    double *work = allocate(11 * n, sizeof *work, err), tolerance = s->tolerance;
    iteration it = {.s = s,
                    .f = f,
                    .budget = *budget,
                    .shortens = shortened != NULL,
                    .u = allocate(LANE_COUNT * system_local_rows(s->system), sizeof(double), err)};
    if (comm_agree(s->system->world, err) == EASGD_OK) {
        it.images = work;
        it.products = work + 2 * n;
        it.spare = work + 4 * n;
        it.lanes[LANE_SYSTEM] = (lane){.v = work + 5 * n, .direction = work + 6 * n, .point = s->x};
        it.lanes[LANE_PROBE] = (lane){.v = work + 7 * n, .direction = work + 8 * n, .point = work + 9 * n};
        random_stream draws = random_start(s->config->seed, "probe", 0);
        for (size_t k = 0; k < f->rank; k++)
            it.lanes[LANE_PROBE].point[k] = f->scale[f->pivots[k]] > 0 ? random_normal(&draws) : 0;
        it.probe_length = vector_norm(n, it.lanes[LANE_PROBE].point);
        solver_use(s, "lsqr");
        run_cycles(&it, work + 10 * n, err);
        s->tolerance = tolerance;
        if (shortened && it.deficient && s->stop == &solve_settled)
            *shortened = shorten(&it, work + 10 * n);
    }
    *budget = it.budget;
    free(work);
    free(it.u);
    free(it.bidiagonal);
    return it.deficient ? INFINITY : it.smallest > 0 ? it.largest / it.smallest : NAN;
}

double iterate_with_factor(solver *s, const factor *f, int64_t budget, error *err)
{
    return fmin(INFINITY,
                iterate(s, f, &budget, NULL, err) * f->norms.scaled_largest * f->norms.scaled_inverse);
}

/* Columns whose lengths are within this ratio cost LSQR fewer passes without scaling than shortening x would.
 */
#define EVEN_ENOUGH 4

/* From zero and with no scaling, x never leaves the row space, so it has the least norm. A null space that
 * shows in any other run voids it, unless x can be shortened. */
static void iterate_with_diagonal(solver *s, bool evenly, int64_t budget, error *err)
{
    const linear_system *system = s->system;
    size_t n = system->n, used = 0;
    factor f;
    factor_create(n, 0, 0, &f, err);
    double *norms = allocate(n, sizeof *norms, err);
    if (comm_agree(system->world, err) == EASGD_OK)
        system_column_norms(system, norms);
    if (!failed(err) && all_finite(ELEMENT_F64, n, norms)) {
        bool from_zero = system->rows < n && system->ridge == 0 && isnan(s->stop_residual), shortened = false;
        solver_forget(s);
        for (size_t j = 0; j < n; j++) {
            used += norms[j] > 0;
            s->x[j] = norms[j] > 0 && !from_zero ? s->x[j] : 0;
        }
        bool least_norm = agreed(system->world, evenly && vector_norm(n, s->x) == 0);
        factor_set_diagonal(&f, norms, evenly);
        bool uneven = agreed(system->world, f.norms.largest * f.norms.inverse > EVEN_ENOUGH);
        bool deficient = isinf(iterate(s, &f, &budget, uneven ? &shortened : NULL, err));
        bool void_run = deficient && !least_norm && !shortened;
        if (void_run && (!s->stop || s->stop == &solve_settled) && !failed(err)) {
            s->stop = NULL;
            memset(s->x, 0, n * sizeof *s->x);
            factor_set_diagonal(&f, norms, true);
            iterate(s, &f, &budget, NULL, err);
        } else if (void_run) {
            solver_forget(s);
        }
        s->estimate.rank = s->stop == &solve_settled && !deficient ? (double)used : NAN;
        solver_keep_factor(s, &f, shortened ? KEPT_NOTHING : KEPT_PRECONDITIONER);
    }
    factor_free(&f);
    free(norms);
}

void iterate_with_scaling(solver *s, int64_t budget, error *err)
{
    iterate_with_diagonal(s, s->system->rows < s->system->n, budget, err);
}

void iterate_to_residual(solver *s, int64_t budget, error *err)
{
    iterate_with_diagonal(s, true, budget, err);
}
