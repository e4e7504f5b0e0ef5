/* From the user's files to the system that the methods see. */
#pragma once

#include "dataset/system_share.h"
#include "solve/config.h"
#include "solve/system.h"

typedef struct solve_input {
    system_share share;
    linear_system system;
    size_t sides;                 /* right-hand sides */
    double *start;                /* n x sides: the starting guess in the system's units; NULL for zeros */
    int a_exponent, *b_exponents; /* the user's A and each b are the system's times 2 to these powers */
} solve_input;

/* Collective, and agrees on err. Reads A, b and the starting guess. */
easgd_status solve_input_read(const comm *world, const text_list *paths, const solve_config *config,
                              const logger *logs, solve_input *out, error *err);

/* Collective, and agrees on err. Adds the intercept, the weights and the ridge. Rank 0 of the elastic method
 * takes no steps, so the others take over its rows. */
easgd_status solve_input_prepare(const comm *world, const solve_config *config, solve_input *input,
                                 error *err);

/* The user's x of that side is the system's times 2 to this power. */
static inline int solve_input_x_exponent(const solve_input *input, size_t side)
{
    return input->b_exponents[side] - input->a_exponent;
}

/* Writes the n entries of that side's x in the user's units, `stride` apart. */
void solve_input_to_user_units(const solve_input *input, size_t side, const double *x, size_t stride,
                               double *out);

/* The value of --l2 that gives this ridge. */
double solve_input_l2(const solve_input *input, double ridge);

/* A zeroed one is allowed. */
void solve_input_free(solve_input *input);
