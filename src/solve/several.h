/* Several right-hand sides. The solver of one leads: it finds a factor, and the later ones share that factor
 * and their passes. A side that is left unsettled is solved alone. Both functions are collective, and agree
 * on err. */
#pragma once

#include "solve/solver.h"

/* Serves the later sides with the factor that the leader has kept. It may select any of them. */
void several_follow(solver *leader, error *err);

/* Solves the sample of `block` for the leader and the later sides, and checks them all in one pass. */
void several_from_sample(solver *leader, const solver *block, const factor *f, error *err);
