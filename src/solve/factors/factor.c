/* Applying a factor, and measuring it. */
#include "solve/factors/factor.h"

#include "base/memory.h"
#include "base/random.h"
#include "solve/system.h"
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

easgd_status factor_create(size_t n, size_t leading, size_t columns, factor *out, error *err)
{
    *out = (factor){.n = n,
                    .rank = n,
                    .leading = leading,
                    .scale = allocate(n, sizeof(double), err),
                    .triangle = columns > 0 ? allocate(leading * columns, sizeof(double), err) : NULL,
                    .pivots = allocate(n, sizeof(int), err),
                    .work = allocate(4 * n, sizeof(double), err)};
    for (size_t j = 0; j < n && !failed(err); j++) {
        out->scale[j] = 1;
        out->pivots[j] = (int)j;
    }
    return err->status;
}

void factor_free(factor *f)
{
    free(f->scale);
    free(f->triangle);
    free(f->pivots);
    free(f->null_basis);
    free(f->work);
    *f = (factor){0};
}

void factor_set_diagonal(factor *f, const double *column_norms, bool evenly)
{
    double longest = 0, largest_scale = 0;
    for (size_t j = 0; j < f->n; j++)
        longest = MAX(longest, column_norms[j]);
    for (size_t j = 0; j < f->n; j++) {
        f->scale[j] = column_norms[j] == 0 ? 0 : 1 / (evenly ? longest : column_norms[j]);
        largest_scale = MAX(largest_scale, f->scale[j]);
    }
    f->norms = (conditioning){
        .largest = longest, .inverse = largest_scale, .scaled_largest = 1, .scaled_inverse = 1};
}

easgd_status factor_broadcast(const comm *world, factor *f, double *x, error *err)
{
    comm_broadcast(world, 0, &f->rank, sizeof f->rank);
    f->nullity = f->n - f->rank;
    size_t n = f->n, null_size = n * f->nullity;
    if (world->rank > 0 && null_size > 0)
        f->null_basis = allocate(null_size, sizeof(double), err);
    if (comm_agree(world, err) != EASGD_OK)
        return err->status;
    comm_broadcast(world, 0, f->scale, n * sizeof(double));
    comm_broadcast(world, 0, f->triangle, f->leading * n * sizeof(double));
    comm_broadcast(world, 0, f->pivots, n * sizeof(int));
    comm_broadcast(world, 0, f->null_basis, null_size * sizeof(double));
    comm_broadcast(world, 0, &f->norms, sizeof f->norms);
    comm_broadcast(world, 0, x, n * sizeof(double));
    return EASGD_OK;
}

/* y = R^-1 y, or R^-T y. */
static void divide(const factor *f, CBLAS_TRANSPOSE how, double *y)
{
    int rank = (int)f->rank, leading = (int)f->leading;
    if (f->banded)
        cblas_dtbsv(CblasColMajor, CblasUpper, how, CblasNonUnit, rank, leading - 1, f->triangle, leading, y,
                    1);
    else
        cblas_dtrsv(CblasColMajor, CblasUpper, how, CblasNonUnit, rank, f->triangle, leading, y, 1);
}

/* y = R y, or R^T y, with all n columns of R. */
static void multiply(const factor *f, CBLAS_TRANSPOSE how, double *y)
{
    int n = (int)f->n, leading = (int)f->leading;
    if (f->banded)
        cblas_dtbmv(CblasColMajor, CblasUpper, how, CblasNonUnit, n, leading - 1, f->triangle, leading, y, 1);
    else
        cblas_dtrmv(CblasColMajor, CblasUpper, how, CblasNonUnit, n, f->triangle, leading, y, 1);
}

void factor_project(const factor *f, double *x)
{
    int n = (int)f->n, nullity = (int)f->nullity;
    if (nullity == 0)
        return;
    double *along = f->work + f->n;
    cblas_dgemv(CblasColMajor, CblasTrans, n, nullity, 1, f->null_basis, n, x, 1, 0, along, 1);
    cblas_dgemv(CblasColMajor, CblasNoTrans, n, nullity, -1, f->null_basis, n, along, 1, 1, x, 1);
}

static void scale_entries(const factor *f, const double *from, double *to)
{
    for (size_t j = 0; j < f->n; j++)
        to[j] = f->scale[j] * from[j];
}

void factor_apply(const factor *f, const double *y, double *x)
{
    if (!f->triangle) {
        scale_entries(f, y, x);
        return;
    }
    memcpy(f->work, y, f->rank * sizeof *y);
    divide(f, CblasNoTrans, f->work);
    for (size_t k = 0; k < f->n; k++)
        x[f->pivots[k]] = k < f->rank ? f->scale[f->pivots[k]] * f->work[k] : 0;
    factor_project(f, x);
}

void factor_apply_transposed(const factor *f, const double *g, double *y)
{
    if (!f->triangle) {
        scale_entries(f, g, y);
        return;
    }
    memcpy(f->work, g, f->n * sizeof *g);
    factor_project(f, f->work);
    for (size_t k = 0; k < f->rank; k++)
        y[k] = f->scale[f->pivots[k]] * f->work[f->pivots[k]];
    divide(f, CblasTrans, y);
}

double factor_unscaled_norm(const factor *f, const double *x)
{
    for (size_t j = 0; j < f->n; j++)
        f->work[j] = f->scale[j] > 0 ? x[j] / f->scale[j] : 0;
    return vector_norm(f->n, f->work);
}

static void multiply_unscaled(const factor *f, CBLAS_TRANSPOSE how, double *y)
{
    if (how == CblasTrans)
        multiply(f, how, y);
    for (size_t k = 0; k < f->n; k++)
        y[k] /= f->scale[f->pivots[k]];
    if (how == CblasNoTrans)
        multiply(f, how, y);
}

static void divide_unscaled(const factor *f, CBLAS_TRANSPOSE how, double *y)
{
    if (how == CblasTrans)
        factor_apply_transposed(f, y, y);
    else
        factor_apply(f, y, y);
}

/* The 2-norm of a map from `from` numbers to `to`, which works in place. */
static double map_norm(const factor *f, void (*map)(const factor *, CBLAS_TRANSPOSE, double *), size_t from,
                       size_t to)
{
    enum { LEAST_HALF_STEPS = 6, MOST_HALF_STEPS = 40 };
    double *y = f->work + 2 * f->n, norm = 0;
    random_stream draws = random_start(0, "power iteration", 0);
    for (size_t k = 0; k < from; k++)
        y[k] = random_uniform(&draws) - 0.5;
    double length = vector_norm(from, y);
    for (int half = 0; half < MOST_HALF_STEPS && length > 0 && isfinite(length); half++) {
        bool back = half % 2;
        cblas_dscal((int)(back ? to : from), 1 / length, y, 1);
        map(f, back ? CblasTrans : CblasNoTrans, y);
        double before = norm;
        norm = length = vector_norm(back ? from : to, y);
        if (half >= LEAST_HALF_STEPS && norm < 1.005 * before)
            break;
    }
    return isnan(norm) ? INFINITY : norm;
}

void factor_measure(factor *f)
{
    f->norms.largest = map_norm(f, multiply_unscaled, f->n, f->n);
    f->norms.scaled_largest = map_norm(f, multiply, f->n, f->n);
    f->norms.inverse = map_norm(f, divide_unscaled, f->rank, f->n);
    f->norms.scaled_inverse = map_norm(f, divide, f->rank, f->rank);
}

double factor_amplification(const factor *f)
{
    enum { DRAWS = 16 };
    double *y = f->work + 2 * f->n, norm = 0;
    bool exact = f->rank <= DRAWS;
    random_stream draws = random_start(0, "amplification", 0);
    for (size_t draw = 0; draw < MIN(f->rank, DRAWS); draw++) {
        for (size_t k = 0; k < f->rank; k++)
            y[k] = exact ? k == draw : (random_bits(&draws) >> 63 ? 1 : -1) / sqrt(DRAWS);
        factor_apply(f, y, y);
        norm = hypot(norm, vector_norm(f->n, y));
    }
    return norm;
}

/* Whether the null space leaves entry j alone, but for the rounding of its basis. */
static bool is_determined(const factor *f, size_t j)
{
    return f->nullity == 0 || cblas_dnrm2((int)f->nullity, f->null_basis + j, (int)f->n) < 1e-10;
}

void factor_into_standard_errors(factor *f, double *errors)
{
    bool inverts = !f->banded && f->rank + f->nullity == f->n;
    int leading = (int)f->leading;
    if (inverts)
        LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', (int)f->rank, f->triangle, leading);
    for (size_t k = 0; k < f->n; k++) {
        size_t j = (size_t)f->pivots[k];
        if (k >= f->rank || !is_determined(f, j)) {
            errors[j] = NAN;
        } else if (inverts) {
            errors[j] = f->scale[j] * cblas_dnrm2((int)(f->rank - k), factor_column(f, k) + k, leading);
        } else {
            double *unit = memset(f->work + 2 * f->n, 0, f->n * sizeof(double));
            unit[j] = 1;
            factor_apply_transposed(f, unit, unit);
            errors[j] = vector_norm(f->rank, unit);
        }
    }
}
