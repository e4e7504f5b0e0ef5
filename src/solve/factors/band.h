/* Finds an order of a sparse system's columns in which A^T A is a narrow band. */
#pragma once

#include "solve/system.h"

/* Collective, and agrees on err. Sets places[j] to the place of column j, and returns the greatest distance
 * between the places of two columns that share a row. */
size_t band_find(const linear_system *system, int32_t *places, error *err);
