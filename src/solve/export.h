/* A solution in the forms that other programs and commands read. */
#pragma once

#include "runfile/archive.h"
#include "solve/result.h"
#include <stdio.h>

/* A column for each right-hand side. `with_errors` adds their standard errors, and the names of the unknowns.
 * A failed write shows in the stream's error flag. */
void solution_write_csv(FILE *stream, const solve_result *result, bool with_errors, error *err);

/* Stores x, which is n x sides, as the linear model that `predict` reads. */
void solution_store_model(const solve_input *input, const double *x, archive *file, error *err);
