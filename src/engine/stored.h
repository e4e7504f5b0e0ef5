/* Parameter vectors in files, where they have the objective's stored order and no padding. */
#pragma once

#include "engine/objective.h"

void stored_put_vector(archive *file, const char *path, const objective *goal, const void *vector,
                       error *err);
void stored_get_vector(archive *file, const char *path, const objective *goal, void *vector, error *err);

/* archive_put_attributes, which then releases the members. */
void stored_put_attributes(archive *file, const char *group, json_t *members, error *err);
