/* A Gram matrix cannot tell a singular value of 1e-8 from zero, so its null space is settled by asking A. */
#pragma once

#include "solve/solver.h"

/* Rounding leaves an exactly dependent column of unit length about this far from the others, at most. */
double null_threshold(const linear_system *system);

/* Collective, and agrees on err. Whether the factor's null basis is one for `system`, to the solver's
 * tolerance. */
bool null_space_holds(const solver *s, const linear_system *system, const factor *f, error *err);

/* Collective, and agrees on err. Gives a shifted factor of the solver's system its null basis. False, leaving
 * it none, if there are too many null vectors or other singular values lie near the shift. */
bool null_space_find(solver *s, factor *f, error *err);
