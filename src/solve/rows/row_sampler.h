/* Draws the rows of a system for Kaczmarz steps. */
#pragma once

#include "solve/config.h"
#include "solve/system.h"

typedef struct row_sampler row_sampler;

/* Collective, and agrees on err. Reads sampling, block and seed from the config. All ranks of the system's
 * world get the same rows, drawn from all of theirs, so a method's mathematics does not depend on how the
 * rows are split. Samplers with different `stream` numbers are independent. */
easgd_status row_sampler_create(const linear_system *system, const solve_config *config, uint64_t stream,
                                row_sampler **out, error *err);

/* NULL is allowed. */
void row_sampler_free(row_sampler *draws);

/* Collective. The next `block` rows, valid until the next call; NULL after a failure. A system with nothing
 * to draw gives empty rows. */
const equation *row_sampler_take(row_sampler *draws, error *err);

static inline double squared_norm_of(const pass_kernels *kernels, const equation *row)
{
    return kernels->dot(&(equation){.count = row->count, .values = row->values}, row->values);
}

/* The multiple of the row that takes x to the row's hyperplane; 0 for a row of zeros. */
static inline double step_to_hyperplane(const pass_kernels *kernels, const equation *row, const double *x)
{
    double squares = squared_norm_of(kernels, row);
    return squares > 0 ? (row->target - kernels->dot(row, x)) / squares : 0;
}
