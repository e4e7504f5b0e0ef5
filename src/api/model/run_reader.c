/* A run file for a caller. It is read whole and closed, so that the caller's own HDF5 may open it too. */
#include "api/model/handles.h"
#include "base/memory.h"
#include "runfile/archive.h"
#include "runfile/checksum.h"
#include <easgd_model.h>

struct easgd_run {
    char *description;
    text_list paths;
    easgd_array *arrays; /* one for each path */
};

static void release(easgd_run *run)
{
    for (size_t i = 0; run->arrays && i < run->paths.count; i++)
        free((void *)run->arrays[i].values);
    free(run->arrays);
    free(run->description);
    text_list_free(&run->paths);
    free(run);
}

static void read_run(archive *file, easgd_run *run, error *err)
{
    json_t *root = archive_get_attributes(file, "/", err), *paths = json_array();
    json_object_set_new(root, "settings", archive_get_attributes(file, "/settings", err));
    json_object_set_new(root, "summary", archive_get_attributes(file, "/summary", err));
    archive_list_arrays(file, &run->paths, err);
    run->arrays = allocate(run->paths.count, sizeof *run->arrays, err);
    for (size_t i = 0; i < run->paths.count && !failed(err); i++) {
        shape extent;
        double *values = archive_get_array(file, run->paths.items[i], ELEMENT_F64, &extent, err);
        run->arrays[i] =
            (easgd_array){(size_t)extent.rank, {extent.sizes[0], extent.sizes[1], extent.sizes[2]}, values};
        json_array_append_new(paths, json_string(run->paths.items[i]));
    }
    json_object_set_new(root, "arrays", paths);
    if (!(run->description = json_dumps(root, 0)))
        fail(err, EASGD_ERR_MEMORY, "out of memory while describing the run");
    json_decref(root);
}

int easgd_run_open(const char *path, easgd_run **out)
{
    error err = {0};
    archive *file = NULL;
    if (out)
        *out = NULL;
    if (!path || !out)
        return handles_report(
            &(error){EASGD_ERR_INPUT, "easgd_run_open needs a path and a place for the run"});
    easgd_run *run = allocate(1, sizeof *run, &err);
    if (run && checksum_verify_if_marked(path, &err) == EASGD_OK &&
        archive_open(path, &file, &err) == EASGD_OK)
        read_run(file, run, &err);
    archive_close(file);
    if (!failed(&err) && handles_add(run, HANDLE_RUN, &err) == EASGD_OK)
        *out = run;
    else if (run)
        release(run);
    return handles_report(&err);
}

void easgd_run_close(easgd_run *run)
{
    if (handles_remove(run, HANDLE_RUN))
        release(run);
}

static bool is_open(const easgd_run *run)
{
    return handles_have(run, HANDLE_RUN) || !handles_report(&(error){EASGD_ERR_INPUT, "the run is not open"});
}

const char *easgd_run_description(const easgd_run *run) { return is_open(run) ? run->description : NULL; }

int easgd_run_array(easgd_run *run, const char *path, easgd_array *out)
{
    error err = {0};
    if (!is_open(run))
        return EASGD_ERR_INPUT;
    size_t place = path ? text_list_find(&run->paths, path) : run->paths.count;
    if (!path || !out)
        fail(&err, EASGD_ERR_INPUT, "easgd_run_array needs a path and a place");
    else if (place == run->paths.count)
        fail(&err, EASGD_ERR_INPUT, "the run has no array %.200s", path);
    else
        *out = run->arrays[place];
    return handles_report(&err);
}
