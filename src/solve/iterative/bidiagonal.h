/* The triangular factor R that LSQR makes of its bidiagonal matrix, whose singular values are those that it
 * has met. */
#pragma once

#include <stddef.h>

typedef struct bidiagonal_entry {
    double rho, theta; /* on the diagonal, and beside it */
    double work;
} bidiagonal_entry;

/* The smallest singular value. */
double bidiagonal_smallest(bidiagonal_entry *r, size_t count);

/* For a run on A e = 0: |A^+T e| over the length of its first gradient. If e is a normal vector, the former
 * is about the Frobenius norm of the pseudo-inverse. */
double bidiagonal_amplification(bidiagonal_entry *r, size_t count);
