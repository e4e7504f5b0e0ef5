/* Reduces the rows of all ranks to a Gram or R factor, in one pass. */
#pragma once

#include "solve/solver.h"

typedef struct factor_method {
    enum { BY_GRAM, BY_BANDED_GRAM, BY_QR } kind;
    element_type type; /* of a Gram matrix's products */
    size_t bandwidth;
    const int32_t *places; /* of the columns in the band */
    bool shifted;          /* see factor_from_gram */
} factor_method;

static const factor_method by_gram = {.kind = BY_GRAM, .type = ELEMENT_F64},
                           by_qr = {.kind = BY_QR, .type = ELEMENT_F64};

/* Collective, and agrees on err. Makes the factor of `system`, which need not be the solver's, and sets x to
 * the solution that it gives. False, with nothing to free, if the solve has ended or that way does not suit
 * the system. */
bool gram_or_r_factorise(solver *s, const linear_system *system, factor_method how, factor *out, double *x,
                         error *err);

/* Collective, and agrees on err. The same least-squares problem, without its ridge rows, as at most n + 1
 * dense rows in a system of each rank's own: R and Q^T b. False, with nothing to free, if the solve has
 * ended. */
bool gram_or_r_compress(solver *s, const linear_system *system, const comm *alone, linear_system *out,
                        error *err);

/* Below this many nanoseconds, QR is taken at once. */
#define NEGLIGIBLE_COST 1e6

/* Collective. Whether every host has the memory. */
bool gram_or_r_fits(const linear_system *system, factor_method how);

/* Rough nanoseconds and bytes that it takes for the system or, if that is wide, for its transpose. */
double gram_or_r_cost(const linear_system *system, factor_method how);
double gram_or_r_bytes(const linear_system *system, factor_method how);
