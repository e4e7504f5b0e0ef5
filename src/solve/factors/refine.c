/* Iterative refinement with a factor. With residuals in twice the precision it reaches the exact solution of
 * the stored system, where a factorisation alone loses the digits of the condition number or of its square.
 */
#include "base/memory.h"
#include "base/random.h"
#include "solve/methods.h"
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_CORRECTIONS = 40 };

typedef struct correction_history {
    bool extended;    /* the residual in hand has twice the precision */
    double gap, step; /* lengths of the last correction from such a residual: as A sees it, and in x */
} correction_history;

static correction_history fresh_history(bool extended)
{
    return (correction_history){.extended = extended, .gap = INFINITY, .step = INFINITY};
}

/* Counts a correction, and decides whether to make another, and in which precision. */
static bool correct_again(solver *s, correction_history *past, double gap, double step)
{
    const comm *world = s->system->world;
    bool small = solver_is_small(s), shrinking = gap < past->gap / 2 || step < past->step / 2;
    bool exact = past->extended && step <= DBL_EPSILON / 4 * vector_norm(s->system->n, s->x);
    bool enough = s->estimate.error + (past->extended ? 0 : s->estimate.floor) <= s->tolerance / 2 && !small;
    solver_count_pass(s);
    if (agreed(world, exact || enough || !shrinking))
        return false;
    if (past->extended)
        *past = (correction_history){.extended = true, .gap = gap, .step = step};
    past->extended = agreed(world, past->extended || small || s->estimate.floor > s->tolerance / 4);
    return true;
}

static void settle_if_close(solver *s, const factor *f)
{
    s->estimate.condition = f->norms.largest * f->norms.inverse;
    s->estimate.inverse = f->norms.inverse;
    if (agreed(s->system->world, solver_is_close(s)))
        s->stop = &solve_settled;
}

/* The first pass. Its probe lane applies N^T A^T A N, which should be the identity, to a normal vector.
 * Returns how far that moves, which is about the Frobenius norm of the difference. */
static double test_factor(const solver *s, const factor *f, const double *start, double *work,
                          residual_norms *norms)
{
    size_t n = f->n;
    double *gradient = work, *v = work + 2 * n, *z = work + 4 * n;
    random_stream draws = random_start(s->config->seed, "probe", 0);
    for (size_t k = 0; k < f->rank; k++)
        z[k] = random_normal(&draws);
    memcpy(v, start, n * sizeof *v);
    factor_apply(f, z, v + n);
    fused_pass pass = {.v = v, .w = gradient, .restart = true, .keep = {-1}};
    norms->data = sqrt(system_pass(s->system, &pass));
    norms->whole = sqrt(pass.squares[LANE_SYSTEM]);
    factor_apply_transposed(f, gradient + n, v);
    cblas_daxpy((int)f->rank, -1, v, 1, z, 1);
    return vector_norm(f->rank, z);
}

/* A correction leaves at most the share `defect` of the error that it meets, as A measures it. */
double refine_once(solver *s, const factor *f, double defect, residual_norms norms, double *gradient)
{
    factor_apply_transposed(f, gradient, gradient);
    double gap = vector_norm(f->rank, gradient);
    factor_apply(f, gradient, gradient);
    cblas_daxpy((int)f->n, -1, gradient, 1, s->x, 1);
    factor_project(f, s->x);
    s->estimate.error = relative(defect * f->norms.inverse * gap, vector_norm(f->n, s->x));
    s->estimate.floor = rounding_floor(f, &f->norms, s->x, norms.whole);
    bool barely_moved = s->system->ridge == 0 && gap <= 1e-3 * norms.data &&
                        defect * gap * gap <= DBL_EPSILON * norms.data * norms.data;
    s->estimate.residual_norm = barely_moved ? sqrt((norms.data - gap) * (norms.data + gap)) : NAN;
    return gap;
}

static void correct(solver *s, const factor *f, double defect, residual_norms norms, double *gradient)
{
    size_t n = f->n;
    correction_history past = fresh_history(false);
    for (int round = 1;; round++) {
        solver_observe(s, s->x, norms.data);
        double gap = refine_once(s, f, defect, norms, gradient);
        if (!correct_again(s, &past, gap, vector_norm(n, gradient)) || round == MOST_CORRECTIONS ||
            !solver_may_continue(s))
            return;
        norms = system_gradient(s->system, s->x, past.extended, NULL, gradient);
    }
}

void refine(solver *s, const factor *f, bool trusted, const double *start, error *err)
{
    double *work = allocate(5 * f->n, sizeof *work, err);
    residual_norms norms;
    if (comm_agree(s->system->world, err) == EASGD_OK) {
        double moved = test_factor(s, f, start, work, &norms);
        if (agreed(s->system->world, isfinite(norms.whole) && (trusted || moved < 0.1))) {
            memmove(s->x, start, f->n * sizeof *start);
            /* The probe may lie nearly across the worst direction: the margin covers all but 3% of the draws
             * if there is just one such direction. */
            s->kept.defect = fmin(1, 30 * moved + DBL_EPSILON);
            correct(s, f, s->kept.defect, norms, work);
            s->estimate.rank = (double)(f->n - f->nullity);
            settle_if_close(s, f);
        }
    }
    free(work);
}

/* The solution of a wide system is x = A^T y, where (A A^T + ridge I) y = b. An intercept c that the ridge
 * spares adds c times its column to the equations, and the condition that y is orthogonal to that column. */
typedef struct dual {
    linear_system rows; /* the data without the ridge rows */
    const factor *f;
    double *y, *miss;        /* one number for each row of A */
    double *column, *solved; /* the same, if c is free: its column, and (A A^T + ridge I)^-1 times that */
    double *u, *step;
} dual;

/* Makes the system's lane of u whole on every rank. */
static void gather_lane(const dual *d, double *out)
{
    const linear_system *rows = &d->rows;
    memset(out, 0, rows->rows * sizeof *out);
    for (size_t i = 0; i < rows->parts[PART_DATA].count; i++)
        out[rows->first_row + i] = d->u[LANE_COUNT * i];
    comm_reduce(rows->world, REDUCE_SUM, ELEMENT_F64, out, rows->rows);
}

static void find_free_column(dual *d)
{
    const row_block *data = &d->rows.parts[PART_DATA];
    for (size_t i = 0; i < data->count; i++) {
        equation row = equation_at(data, i);
        d->u[LANE_COUNT * i] = row.values[row.count - 1];
    }
    gather_lane(d, d->column);
    factor_apply_transposed(d->f, d->column, d->solved);
    factor_apply(d->f, d->solved, d->solved);
}

/* miss = A x + ridge y - b, whole on every rank. Returns |A x - b|. */
static double measure_miss(const solver *s, dual *d, bool extended)
{
    const linear_system *rows = &d->rows;
    double norm = system_gradient(rows, s->x, extended, d->u, d->step).data;
    gather_lane(d, d->miss);
    cblas_daxpy((int)rows->rows, s->system->ridge, d->y, 1, d->miss, 1);
    return norm;
}

static double along_column(const dual *d, const double *values)
{
    return cblas_ddot((int)d->rows.rows, d->column, 1, values, 1);
}

/* Turns the miss into a correction of y and x. Returns the length of x's. */
static double correct_dual(solver *s, dual *d, bool extended)
{
    size_t m = d->rows.rows, n = d->rows.n;
    factor_apply_transposed(d->f, d->miss, d->miss);
    factor_apply(d->f, d->miss, d->miss);
    double shift =
        d->column ? (along_column(d, d->miss) - along_column(d, d->y)) / along_column(d, d->solved) : 0;
    if (d->column)
        cblas_daxpy((int)m, -shift, d->solved, 1, d->miss, 1);
    cblas_daxpy((int)m, -1, d->miss, 1, d->y, 1);

    /* With the correction of y as its right-hand side, the gradient at zero is the correction of x. */
    linear_system spread = d->rows;
    spread.parts[PART_DATA].labels = d->miss + spread.first_row;
    memset(d->step, 0, n * sizeof *d->step);
    system_gradient(&spread, d->step, extended, NULL, d->step);
    if (d->column)
        d->step[n - 1] = -shift;
    cblas_daxpy((int)n, 1, d->step, 1, s->x, 1);
    return vector_norm(n, d->step);
}

/* rounding_floor for the transpose: each row is perturbed in proportion to its own norm. */
static double dual_floor(const solver *s, const dual *d, double residual_norm)
{
    const conditioning *norms = &d->f->norms;
    double leaning = norms->scaled_largest * factor_unscaled_norm(d->f, d->y) +
                     norms->inverse * norms->inverse * norms->null_weight * residual_norm;
    return LEAST_FLOOR + DBL_EPSILON * (norms->scaled_largest * norms->scaled_inverse +
                                        relative(leaning, vector_norm(d->rows.n, s->x)));
}

static void refine_dual(solver *s, dual *d)
{
    size_t n = d->rows.n;
    const conditioning *norms = &d->f->norms;
    /* What the first correction puts into the null space by rounding, no later one can see. */
    correction_history past =
        fresh_history(solver_is_small(s) ||
                      DBL_EPSILON * norms->scaled_largest * norms->scaled_inverse > s->tolerance / 100);
    memset(s->x, 0, n * sizeof *s->x);
    for (int round = 1;; round++) {
        double residual_norm = measure_miss(s, d, past.extended);
        solver_observe(s, s->x, residual_norm);
        double step = correct_dual(s, d, past.extended);
        s->estimate.residual_norm = NAN;
        s->estimate.error = relative(step, vector_norm(n, s->x));
        s->estimate.floor = dual_floor(s, d, round > 1 ? residual_norm : 0);
        if (!correct_again(s, &past, step, step) || round == MOST_CORRECTIONS || !solver_may_continue(s))
            return;
    }
}

void refine_wide(solver *s, const factor *f, error *err)
{
    size_t m = f->n, n = s->system->n;
    double *work = allocate((4 + LANE_COUNT) * m + n, sizeof *work, err);
    if (comm_agree(s->system->world, err) == EASGD_OK) {
        dual d = {
            .rows = *s->system, .f = f, .y = work, .miss = work + m, .u = work + 4 * m, .step = work + 6 * m};
        d.rows.parts[PART_RIDGE] = (row_block){0};
        if (s->system->ridge > 0 && s->system->penalised < n) {
            d.column = work + 2 * m;
            d.solved = work + 3 * m;
            find_free_column(&d);
        }
        refine_dual(s, &d);
        s->estimate.rank = (double)(s->system->ridge > 0 ? n : f->rank);
        settle_if_close(s, f);
    }
    free(work);
}
