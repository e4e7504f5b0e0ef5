/* Where a network's parameters lie in memory: a panel_matrix for each entry of its table. */
#pragma once

#include "kernel/panels.h"
#include "model/model.h"

/* Fills in the matrices, and returns the number of parameters in memory. */
size_t layout_parameters(const model_spec *spec, panel_matrix *matrices);

/* Each takes the matrices of `self`, and is the operation of that name in model/model.h. */
void layout_initialise(const model *self, const panel_matrix *matrices, uint64_t seed, void *x);
void layout_to_stored(const model *self, const panel_matrix *matrices, const void *x, void *stored);
void layout_from_stored(const model *self, const panel_matrix *matrices, const void *stored, void *x);
