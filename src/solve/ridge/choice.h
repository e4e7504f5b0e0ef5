/* Chooses the ridge by cross-validation. */
#pragma once

#include "base/series.h"
#include "solve/solver.h"

/* Collective, and agrees on err. `system` is that of the solvers, one for each right-hand side, and gets the
 * ridge. `curve` is an empty ridge_series, and gets a row for each ridge that was compared, in the system's
 * units and falling order; with several sides, it has the geometric means over them. If the time runs out or
 * a signal comes before there is a row, the ridge stays zero. */
easgd_status ridge_choose(solver *solvers, linear_system *system, series *curve, error *err);
