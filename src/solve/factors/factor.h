/* A preconditioner N (n x rank) that makes the columns of A N nearly orthonormal, or at least of unit length:
 *
 *     N = (I - Z Z^T) D P R^-1
 *
 * D scales the columns to unit length, P picks `rank` independent ones, R is their triangular factor, and the
 * columns of Z are an orthonormal basis of A's null space. The rank is thus decided whatever the columns'
 * units, while N N^T A^T b is the solution of least norm in those units. */
#pragma once

#include "comm/comm.h"

/* Estimates of 2-norms. */
typedef struct conditioning {
    double largest, inverse;               /* of A and of its pseudo-inverse */
    double scaled_largest, scaled_inverse; /* the same for A D */
    double null_weight;                    /* the longest column that takes part in a dependency, or 0 */
} conditioning;

typedef struct factor {
    size_t n, rank;
    size_t nullity;     /* n - rank; but a shifted factor keeps all n columns beside its null basis */
    double *scale;      /* D */
    double *triangle;   /* R, by columns, as LAPACK stores a full or a banded matrix; NULL for the identity */
    size_t leading;     /* the distance between its columns */
    bool banded;        /* then R has leading - 1 diagonals above the main one */
    int *pivots;        /* P: column k of R is column pivots[k] of A */
    double *null_basis; /* Z, n x nullity, by columns */
    double *work;
    conditioning norms;
} factor;

/* The identity, with room for a zeroed triangle of leading x `columns` numbers unless that is none. */
easgd_status factor_create(size_t n, size_t leading, size_t columns, factor *out, error *err);

/* A zeroed one is allowed. */
void factor_free(factor *f);

/* Column j of the triangle, to be indexed by row. */
static inline double *factor_column(const factor *f, size_t j)
{
    return f->triangle + (f->banded ? (f->leading - 1) * (j + 1) : f->leading * j);
}

/* Makes it D alone, from the norms of A's columns; or with `evenly`, the multiple of the identity that keeps
 * the solution of least norm. Either way it leaves out the columns of zeros. */
void factor_set_diagonal(factor *f, const double *column_norms, bool evenly);

/* The triangle holds the upper half of A^T A: turns it into the factor, and `moment` from A^T b into the
 * solution. False if squaring A has cost too many digits. A rank below n is a conjecture, for the caller to
 * check against A. A `shifted` matrix gets enough added to its diagonal to cover its rounding: that factor
 * serves past the limit, but only as a preconditioner. */
bool factor_from_gram(factor *f, bool shifted, double *moment, error *err);

/* The triangle holds R of A = Q R, with Q^T b as its next column: turns it into the factor, and sets x to the
 * solution. Directions in which the scaled A is shorter than `threshold` count as null. */
void factor_from_triangle(factor *f, double threshold, double *x, error *err);

/* Collective, and agrees on err. Gives every rank the factor of rank 0, and its vector x. */
easgd_status factor_broadcast(const comm *world, factor *f, double *x, error *err);

/* x = N y, and y = N^T g. */
void factor_apply(const factor *f, const double *y, double *x);
void factor_apply_transposed(const factor *f, const double *g, double *y);

/* Removes from x its part in the null space. */
void factor_project(const factor *f, double *x);

/* Sets `norms` but for null_weight, by power iterations. */
void factor_measure(factor *f);

/* The Frobenius norm of N, which for a factor of A is that of A's pseudo-inverse; within about a fifth. */
double factor_amplification(const factor *f);

/* The length of each row of N: the standard errors for noise of unit size. NaN for an entry of x that takes
 * part in a dependency, since the data does not determine it. It spoils the factor. */
void factor_into_standard_errors(factor *f, double *errors);

/* |D^-1 x| */
double factor_unscaled_norm(const factor *f, const double *x);
