/* Makes a factor from A^T A or from R, with LAPACK. The plain factorisation comes first, and the slower one
 * with pivots only if that is nearly singular. */
#include "base/memory.h"
#include "solve/factors/factor.h"
#include "solve/system.h"
#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* A Gram matrix serves up to this scaled condition number, where its square still leaves three digits. */
#define GRAM_CONDITION_LIMIT 3e6

/* A pivot of the scaled Gram matrix below this may be rounding alone. */
#define GRAM_ZERO 1e-11

static void check_lapack(lapack_int info, error *err)
{
    if (info == LAPACK_WORK_MEMORY_ERROR)
        fail(err, EASGD_ERR_MEMORY, "out of memory in a factorisation");
    else if (info != 0)
        fail(err, EASGD_ERR_INPUT, "the values of A span too wide a range for float64");
}

/* Column k is the dependent column rank + k written in the independent ones, in A's units. A coefficient at
 * the level of rounding becomes zero, or a very short column that has no part in it would magnify that
 * rounding. */
static void write_dependencies(factor *f, double threshold)
{
    size_t n = f->n, rank = f->rank;
    double *coefficients = f->work;
    for (size_t k = 0; k < n - rank; k++) {
        double *null = f->null_basis + k * n;
        bool alone = true;
        memcpy(coefficients, factor_column(f, rank + k), rank * sizeof(double));
        cblas_dtrsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, (int)rank, f->triangle,
                    (int)f->leading, coefficients, 1);
        for (size_t i = 0; i < rank; i++)
            if (fabs(coefficients[i]) > threshold) {
                null[f->pivots[i]] = -coefficients[i] * f->scale[f->pivots[i]];
                f->norms.null_weight = MAX(f->norms.null_weight, 1 / f->scale[f->pivots[i]]);
                alone = false;
            }
        double own_scale = f->scale[f->pivots[rank + k]];
        null[f->pivots[rank + k]] = own_scale;
        if (!alone)
            f->norms.null_weight = MAX(f->norms.null_weight, 1 / own_scale);
    }
}

/* Completes a pivoted factorisation that found `rank` independent columns. */
static void conclude_pivoted(factor *f, size_t rank, double threshold, error *err)
{
    size_t n = f->n;
    f->rank = rank;
    f->nullity = n - rank;
    for (size_t k = 0; k < n; k++)
        f->pivots[k]--; /* LAPACK counts from 1 */
    for (size_t j = rank; j < n; j++)
        memset(factor_column(f, j) + rank, 0, (j + 1 - rank) * sizeof(double));
    if (rank < n) {
        f->null_basis = allocate(n * (n - rank), sizeof(double), err);
        if (failed(err))
            return;
        write_dependencies(f, threshold);
        int rows = (int)n, nullity = (int)(n - rank);
        check_lapack(LAPACKE_dgeqrf(LAPACK_COL_MAJOR, rows, nullity, f->null_basis, rows, f->work), err);
        check_lapack(LAPACKE_dorgqr(LAPACK_COL_MAJOR, rows, nullity, nullity, f->null_basis, rows, f->work),
                     err);
    }
    factor_measure(f);
}

static bool gram_serves(const factor *f)
{
    return f->norms.scaled_inverse * f->norms.scaled_largest < GRAM_CONDITION_LIMIT;
}

/* Scales to a unit diagonal. A full matrix gets a copy in its lower half, which Cholesky leaves alone. */
static bool scale_gram(factor *f)
{
    for (size_t j = 0; j < f->n; j++) {
        double *column = factor_column(f, j);
        if (!isfinite(column[j]))
            return false;
        double scale = f->scale[f->pivots[j]] = column[j] > 0 ? 1 / sqrt(column[j]) : 1;
        for (size_t i = f->banded && j >= f->leading ? j + 1 - f->leading : 0; i <= j; i++) {
            column[i] *= f->scale[f->pivots[i]] * scale;
            if (!f->banded)
                factor_column(f, i)[j] = column[i];
        }
        f->work[3 * f->n + j] = column[j];
    }
    return true;
}

static bool pivoted_cholesky(factor *f, error *err)
{
    for (size_t j = 0; j < f->n; j++) {
        for (size_t i = 0; i < j; i++)
            factor_column(f, j)[i] = factor_column(f, i)[j];
        factor_column(f, j)[j] = f->work[3 * f->n + j];
    }
    lapack_int rank = 0;
    if (LAPACKE_dpstrf_work(LAPACK_COL_MAJOR, 'U', (int)f->n, f->triangle, (int)f->leading, f->pivots, &rank,
                            GRAM_ZERO, f->work) < 0)
        return false;
    conclude_pivoted(f, (size_t)rank, 64 * DBL_EPSILON, err);
    return !failed(err) && gram_serves(f);
}

bool factor_from_gram(factor *f, bool shifted, double *moment, error *err)
{
    int n = (int)f->n, leading = (int)f->leading;
    if (!scale_gram(f))
        return false;
    for (size_t j = 0; shifted && j < f->n; j++)
        factor_column(f, j)[j] += 8 * DBL_EPSILON * sqrt((double)f->leading);
    bool serves =
        (f->banded ? LAPACKE_dpbtrf_work(LAPACK_COL_MAJOR, 'U', n, leading - 1, f->triangle, leading)
                   : LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, f->triangle, leading)) == 0;
    if (serves) {
        factor_measure(f);
        serves = shifted || gram_serves(f);
    }
    if (!serves && (f->banded || shifted || !pivoted_cholesky(f, err)))
        return false;
    factor_apply_transposed(f, moment, moment);
    factor_apply(f, moment, moment);
    return true;
}

static void pivoted_qr(factor *f, double threshold, error *err)
{
    int n = (int)f->n, leading = (int)f->leading;
    memset(f->pivots, 0, f->n * sizeof *f->pivots); /* to LAPACK: every column may move */
    check_lapack(LAPACKE_dgeqp3(LAPACK_COL_MAJOR, n, n, f->triangle, leading, f->pivots, f->work), err);
    check_lapack(LAPACKE_dormqr(LAPACK_COL_MAJOR, 'L', 'T', n, 1, n, f->triangle, leading, f->work,
                                factor_column(f, f->n), leading),
                 err);
    size_t rank = 0;
    while (rank < f->n && fabs(factor_column(f, rank)[rank]) > threshold)
        rank++;
    if (!failed(err))
        conclude_pivoted(f, rank, threshold, err);
}

void factor_from_triangle(factor *f, double threshold, double *x, error *err)
{
    bool singular = false;
    for (size_t j = 0; j < f->n; j++) {
        double *column = factor_column(f, j), norm = vector_norm(j + 1, column);
        f->scale[j] = norm > DBL_MIN ? 1 / norm : 1;
        cblas_dscal((int)j + 1, f->scale[j], column, 1);
        singular |= !(fabs(column[j]) > threshold);
    }
    if (!singular)
        factor_measure(f);
    if (singular || f->norms.scaled_inverse * threshold > 0.5)
        pivoted_qr(f, threshold, err);
    if (!failed(err))
        factor_apply(f, factor_column(f, f->n), x);
}
