/* Moving vectors between memory and archives. */
#include "engine/stored.h"

#include "base/memory.h"
#include <string.h>

void stored_put_vector(archive *file, const char *path, const objective *problem, const void *vector,
                       error *err)
{
    if (failed(err))
        return;
    void *stored =
        problem->to_stored ? allocate(problem->stored_size, element_size(problem->type), err) : NULL;
    if (stored)
        problem->to_stored(problem->self, vector, stored);
    archive_put_array(file, path, problem->type, (shape){1, {stored_size(problem)}}, stored ? stored : vector,
                      NULL, err);
    free(stored);
}

/* NULL unless it has that many values. */
static void *read_values(archive *file, const char *path, element_type type, size_t count, error *err)
{
    shape extent;
    void *stored = archive_get_array(file, path, type, &extent, err);
    if (!stored || (extent.rank == 1 && extent.sizes[0] == count))
        return stored;
    fail(err, EASGD_ERR_INPUT, "cannot resume: %s has %zu values, not %zu", path, extent.sizes[0], count);
    free(stored);
    return NULL;
}

void stored_get_values(archive *file, const char *path, element_type type, size_t count, void *out,
                       error *err)
{
    void *stored = read_values(file, path, type, count, err);
    if (stored)
        memcpy(out, stored, count * element_size(type));
    free(stored);
}

void stored_get_vector(archive *file, const char *path, const objective *problem, void *vector, error *err)
{
    if (!problem->from_stored) {
        stored_get_values(file, path, problem->type, problem->size, vector, err);
        return;
    }
    void *stored = read_values(file, path, problem->type, problem->stored_size, err);
    if (stored)
        problem->from_stored(problem->self, stored, vector);
    free(stored);
}

void stored_get_figures(archive *file, const char *path, void *out, size_t count, error *err)
{
    shape extent;
    double *values = archive_get_array(file, path, ELEMENT_F64, &extent, err);
    if (values && extent.rank == 1)
        memcpy(out, values, MIN(count, extent.sizes[0]) * sizeof *values);
    free(values);
}
