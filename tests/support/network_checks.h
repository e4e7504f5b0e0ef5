/* What every network has to pass. */
#pragma once

#include "support/problem.h"

/* For tables of trials. The errors of bfloat16: where nothing depends on the side of a tie, and where a ReLU
 * or a maximum may flip. */
#define SMOOTH .rounded = 0.04
#define KINKED .rounded = 0.3
#define RELU .activation = ACTIVATION_RELU
#define GELU .activation = ACTIVATION_GELU

/* Scores, predictions and the gradient, on each instruction set and in each precision. The trial's batch is
 * followed by a shorter one and by one row, which must not see what it left behind. `slack` multiplies the
 * tolerances of float32 and float64. */
void check_against_reference(const trial *asked, double slack);

/* Along a random direction within each array of parameters. */
void check_finite_differences(const trial *asked);
