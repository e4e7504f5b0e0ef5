/* easgd_train and easgd_solve: the program's commands, in this process or in workers that it starts. */
#include "api/caller_data.h"
#include "api/local_job.h"
#include "base/file.h"
#include "base/memory.h"
#include "comm/launch.h"
#include "dataset/data_paths.h"
#include "kernel/blas.h"
#include "solve/solve.h"
#include "train/train.h"
#include <string.h>

/* Collective, and agrees on err. */
static easgd_status choose_output(easgd *handle, settings *s, error *err)
{
    if (s->has.out)
        return err->status;
    char *path = handle->world.rank == 0 ? handle_temporary_path(handle, "run.h5", err) : NULL;
    if (path)
        settings_set(s, "out", path, err);
    free(path);
    comm_broadcast(&handle->world, 0, s->out, sizeof s->out);
    s->has.out = s->given.out = true;
    return comm_agree(&handle->world, err);
}

static void refuse_output_among(const text_list *paths, const char *out, error *err)
{
    text_list files = {0};
    data_paths_expand(paths, &files, &(error){0});
    for (size_t i = 0; i < files.count; i++)
        if (file_same(files.items[i], out))
            fail(err, EASGD_ERR_INPUT, "writing %s would destroy the input %s; name another output", out,
                 files.items[i]);
    text_list_free(&files);
}

static json_t *run_here(const easgd *handle, settings *s, const text_list *paths, error *err)
{
    json_t *summary = NULL;
    blas_hold_threads();
    if (handle->job == EASGD_TRAIN) {
        train_run(&handle->world, s, paths, handle_logger(handle), &summary, err);
    } else {
        solve_result result;
        solve_files(&handle->world, paths, s, handle_logger(handle), &result, err);
        summary = solve_result_to_json(&result);
        solve_result_free(&result);
    }
    blas_release_threads();
    if (!launch_is_broken()) {
        comm_agree(&handle->world, err);
        comm_broadcast_json(&handle->world, 0, &summary, &(error){0});
    }
    return summary;
}

/* Collective, and agrees on err. Returns the summary, or NULL. */
static json_t *run_job(easgd *handle, settings *s, const text_list *paths, error *err)
{
    bool trains = handle->job == EASGD_TRAIN;
    if (s->has.out && handle->world.rank == 0) {
        refuse_output_among(paths, s->out, err);
        refuse_output_among(&s->validate, s->out, err);
        refuse_output_among(&s->labels, s->out, err);
    }
    if (comm_agree(&handle->world, err) != EASGD_OK || choose_output(handle, s, err) != EASGD_OK)
        return NULL;
    if (handle->workers <= 1)
        return run_here(handle, s, paths, err);
    free(handle_temporary_path(handle, "", err));
    local_job job = {trains ? "train" : "solve", (int)handle->workers + trains, s, paths, handle->folder,
                     handle_logger(handle)};
    return failed(err) ? NULL : local_job_run(&job, err);
}

/* Collective, and agrees on err. */
static json_t *run_on_arrays(easgd *handle, settings *s, const easgd_data *data, const easgd_data *validation,
                             error *err)
{
    caller_data rows = {0}, held_out = {0};
    json_t *summary = NULL;
    bool validates = validation != NULL;
    comm_broadcast(&handle->world, 0, &validates, sizeof validates);
    if (caller_data_offer(handle, data, 0, &rows, err) == EASGD_OK && validates &&
        caller_data_offer(handle, validation, 1, &held_out, err) == EASGD_OK)
        settings_set(s, "validate", held_out.path, err);
    if (comm_agree(&handle->world, err) == EASGD_OK)
        summary = run_job(handle, s, &(text_list){.items = &rows.path, .count = 1}, err);
    caller_data_withdraw(&rows);
    caller_data_withdraw(&held_out);
    return summary;
}

static easgd_status end_job(easgd *handle, settings *s, json_t *summary)
{
    easgd_status status = handle_end_job(handle, s, summary);
    json_decref(summary);
    return status;
}

easgd_status easgd_train(easgd *handle, const easgd_data *data, const easgd_data *validation)
{
    if (handle_enter(handle, EASGD_TRAIN, "easgd_train") != EASGD_OK)
        return EASGD_ERR_INPUT;
    settings s;
    bool started = handle_start_job(handle, &s, &handle->last) == EASGD_OK;
    return end_job(handle, &s, started ? run_on_arrays(handle, &s, data, validation, &handle->last) : NULL);
}

easgd_status easgd_train_files(easgd *handle, size_t count, const char *const *paths)
{
    if (handle_enter(handle, EASGD_TRAIN, "easgd_train_files") != EASGD_OK)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    settings s;
    if (handle_start_job(handle, &s, err) != EASGD_OK)
        return end_job(handle, &s, NULL);
    text_list_free(&s.data);
    for (size_t i = 0; i < MAX(count, 1) && !failed(err); i++)
        if (count == 0 || !paths || !paths[i])
            fail(err, EASGD_ERR_INPUT, "easgd_train_files needs the paths of the data");
        else
            settings_set(&s, "data", paths[i], err);
    return end_job(handle, &s, run_job(handle, &s, &s.data, err));
}

/* Collective. Whoever solved, x is in the run file. */
static void fetch_solution(const comm *world, const char *run, size_t size, double *solution, error *err)
{
    error trouble = {0};
    archive *file = NULL;
    if (world->rank == 0 && archive_open(run, &file, &trouble) == EASGD_OK) {
        shape extent;
        double *stored = archive_get_array(file, "/solution", ELEMENT_F64, &extent, &trouble);
        if (stored && extent.sizes[0] * MAX(extent.sizes[1], 1) == size)
            memcpy(solution, stored, size * sizeof *stored);
        else
            fail(&trouble, EASGD_ERR_INPUT, "%s holds the solution of another system", run);
        free(stored);
    }
    archive_close(file);
    if (comm_agree(world, &trouble) == EASGD_OK)
        comm_broadcast(world, 0, solution, size * sizeof *solution);
    else
        fail(err, trouble.status, "%s", trouble.message);
}

easgd_status easgd_solve(easgd *handle, const easgd_data *system, size_t size, double *solution)
{
    if (handle_enter(handle, EASGD_SOLVE, "easgd_solve") != EASGD_OK)
        return EASGD_ERR_INPUT;
    error *err = &handle->last;
    settings s;
    if (handle_start_job(handle, &s, err) != EASGD_OK)
        return end_job(handle, &s, NULL);
    size_t unknowns = system ? (system->x.columns + s.intercept) * MAX(system->targets, 1) : size;
    if (!solution || size != unknowns)
        fail(err, EASGD_ERR_INPUT, "the solution has %zu numbers, but there is room for %zu", unknowns,
             solution ? size : 0);
    json_t *summary = run_on_arrays(handle, &s, system, NULL, err);
    if (summary && solution)
        fetch_solution(&handle->world, s.out, size, solution, err);
    return end_job(handle, &s, summary);
}
