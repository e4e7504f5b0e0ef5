/* Parameter vectors in files, where they have the objective's stored order and no padding. */
#pragma once

#include "engine/objective.h"

void stored_put_vector(archive *file, const char *path, const objective *problem, const void *vector,
                       error *err);
void stored_get_vector(archive *file, const char *path, const objective *problem, void *vector, error *err);

/* Reads up to `count` doubles, and leaves any that the file lacks as they are. */
void stored_get_figures(archive *file, const char *path, void *out, size_t count, error *err);

/* Exactly so many values, in the order that they have in memory. */
void stored_get_values(archive *file, const char *path, element_type type, size_t count, void *out,
                       error *err);
