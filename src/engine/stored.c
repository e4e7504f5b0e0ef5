/* Moving vectors between memory and archives. */
#include "engine/stored.h"

#include "base/memory.h"
#include "engine/run.h"
#include <string.h>

void stored_put_vector(archive *file, const char *path, const objective *goal, const void *vector, error *err)
{
    void *stored = goal->to_stored ? allocate(goal->stored_size, element_size(goal->type), err) : NULL;
    if (stored)
        goal->to_stored(goal->self, vector, stored);
    archive_put_array(file, path, goal->type, (shape){1, {stored_size(goal)}}, stored ? stored : vector, NULL,
                      err);
    free(stored);
}

void stored_get_vector(archive *file, const char *path, const objective *goal, void *vector, error *err)
{
    shape extent;
    void *stored = archive_get_array(file, path, goal->type, &extent, err);
    if (stored && (extent.rank != 1 || extent.sizes[0] != stored_size(goal)))
        fail(err, EASGD_ERR_INPUT, "cannot resume: %s has %zu values, not %zu", path, extent.sizes[0],
             stored_size(goal));
    else if (stored && goal->from_stored)
        goal->from_stored(goal->self, stored, vector);
    else if (stored)
        memcpy(vector, stored, goal->size * element_size(goal->type));
    free(stored);
}

void stored_put_attributes(archive *file, const char *group, json_t *members, error *err)
{
    archive_put_attributes(file, group, members, err);
    json_decref(members);
}
