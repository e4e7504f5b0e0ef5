/* Claiming a run's output, and finding what there is to resume. */
#include "engine/run_files.h"

#include "base/memory.h"
#include "engine/saved_run.h"
#include "options/compare.h"
#include <math.h>
#include <string.h>

bool run_files_given(const run_files *files, const char *name)
{
    for (size_t i = 0; files && i < json_array_size(files->given); i++) {
        const char *text = json_string_value(json_array_get(files->given, i));
        if (text && strcmp(text, name) == 0)
            return true;
    }
    return false;
}

/* Whether a finished run is given a greater length. One that is given in the other unit takes the place of
 * the saved one, which would otherwise still hold as the shorter. */
static bool extend(const settings *s, json_t *stored)
{
    json_t *epochs = json_object_get(stored, "epochs"), *steps = json_object_get(stored, "steps");
    bool longer = (s->given.epochs && s->epochs > json_number_value(epochs)) ||
                  (s->given.steps && s->steps > json_integer_value(steps));
    if (s->given.epochs && !epochs)
        json_object_del(stored, "steps");
    else if (s->given.steps && !steps)
        json_object_del(stored, "epochs");
    return longer;
}

/* The saved settings, less those that the engine chose for the ranks and hosts that it had then. */
static json_t *inheritance(run_files *files, const settings *s, error *err)
{
    const char *choices[] = {"method", "center", "alpha", "tau", "transport", "eval_every"};
    json_t *stored = archive_get_attributes(files->saved, "/settings", err);
    json_t *resume = archive_get_attributes(files->saved, "/resume", err);
    json_array_extend(files->given, json_object_get(resume, "given"));
    json_decref(resume);
    if (files->finished) {
        settings_check_unchanged(s, stored, files->path, &files->change);
        files->extended = extend(s, stored);
    }
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (!run_files_given(files, choices[i]))
            json_object_del(stored, choices[i]);
    return stored;
}

/* A finished run takes no step, so its method need not suit the ranks and hosts of this job. */
static void forget_line_up(settings *s)
{
    s->has.method = s->has.alpha = s->has.rho = s->has.transport = false;
    s->given.method = s->given.alpha = s->given.rho = s->given.transport = false;
}

static void note_given(run_files *files, const settings *s)
{
    const char *name;
    json_t *given = settings_to_json(s, true), *value;
    json_object_foreach (given, name, value)
        if (!run_files_given(files, name))
            json_array_append_new(files->given, json_string(name));
    json_decref(given);
}

/* Whatever is at the output is kept until the new run is worth more, unless the run carries it on. */
static void guard_old_output(run_files *files, error *err)
{
    replacement_start(&files->swap, files->path, archive_has_status(files->path, "finished"), err);
    replacement_add(&files->swap, ".checkpoint", err);
    replacement_add(&files->swap, ".checkpoint.previous", err);
    bool carried_on = run_files_resuming(files) ? !files->finished : files->kind == SAVED_SETTINGS;
    bool has_value = file_exists(files->checkpoint_path) ||
                     (file_exists(files->path) && !archive_has_status(files->path, "diverged"));
    files->swap.old = !failed(err) && has_value && !carried_on ? OLD_IN_PLACE : OLD_NONE;
    files->checkpoint_is_sound &= files->swap.old == OLD_NONE;
}

/* Checkpoints lie beside the file that a link names, unless one is beside the link already. */
static void name_files(run_files *files, const char *out, error *err)
{
    char target[PATH_MAX];
    files->path = text_format(err, "%s", out);
    files->checkpoint_path = text_format(err, "%s.checkpoint", out);
    if (!failed(err) && !file_exists(files->checkpoint_path)) {
        free(files->checkpoint_path);
        files->checkpoint_path = text_format(err, "%s.checkpoint", file_resolve(out, target));
    }
    files->previous_path = failed(err) ? NULL : text_format(err, "%s.previous", files->checkpoint_path);
}

static json_t *claim_and_find(run_files *files, const settings *s, error *err)
{
    bool may_exist = s->force || s->resume;
    if (file_check_output(files->path, true, err) != EASGD_OK ||
        lock_take(&files->held, files->path, err) != EASGD_OK)
        return NULL;
    if (!may_exist && file_exists(files->checkpoint_path))
        fail(err, EASGD_ERR_INPUT,
             "%s exists, with a checkpoint; go on with --resume, or start over with --force", files->path);
    if (file_check_output(files->path, may_exist, err) == EASGD_OK && s->resume)
        saved_run_find(files, s, err);
    guard_old_output(files, err);
    if (failed(err) || files->kind == SAVED_NOTHING) {
        run_files_forget(files);
        return NULL;
    }
    return inheritance(files, s, err);
}

easgd_status run_files_open(const comm *world, settings *s, run_files **out, error *err)
{
    json_t *stored = NULL;
    run_files *files = allocate(1, sizeof *files, err);
    if (files) {
        name_files(files, s->out, err);
        files->given = json_array();
    }
    if (!failed(err) && world->rank == 0)
        stored = claim_and_find(files, s, err);
    if (comm_agree(world, err) == EASGD_OK && comm_broadcast_json(world, 0, &stored, err) == EASGD_OK &&
        comm_broadcast_json(world, 0, &files->given, err) == EASGD_OK) {
        note_given(files, s);
        comm_broadcast(world, 0, &files->kind, sizeof files->kind);
        comm_broadcast(world, 0, &files->finished, sizeof files->finished);
        comm_broadcast(world, 0, &files->extended, sizeof files->extended);
        if (stored)
            settings_inherit(s, stored, err);
        if (files->finished && !files->extended)
            forget_line_up(s);
        comm_agree(world, err);
    }
    json_decref(stored);
    if (failed(err))
        run_files_close(files);
    *out = failed(err) ? NULL : files;
    return err->status;
}

bool run_files_resuming(const run_files *files) { return files && files->kind >= SAVED_CENTER; }

bool run_files_finished(const run_files *files) { return files && files->finished; }

void run_files_remove_checkpoints(run_files *files)
{
    file_remove(files->previous_path);
    file_remove(files->checkpoint_path);
    files->checkpoint_is_sound = false;
}

void run_files_take_over(run_files *files, const logger *logs, int64_t steps, double fraction)
{
    bool writes = files->held.lock_path != NULL;
    files->logs = logs;
    if (files->origin && run_files_resuming(files))
        log_note(logs, "Resuming at step %lld, %.0f%% of the run, from %s", (long long)steps,
                 floor(100 * fraction), files->origin);
    else if (files->origin)
        log_note(logs, "Starting from step 0: %s", files->origin);
    if (writes && !run_files_resuming(files) && files->swap.old != OLD_IN_PLACE)
        run_files_remove_checkpoints(files);
    free(files->origin);
    files->origin = NULL;
}

void run_files_forget(run_files *files)
{
    archive_close(files->saved);
    files->saved = NULL;
    files->kind = SAVED_NOTHING;
    files->finished = false;
}

void run_files_close(run_files *files)
{
    if (!files)
        return;
    run_files_forget(files);
    replacement_finish(&files->swap, files->result, files->logs);
    lock_release(&files->held);
    json_decref(files->given);
    free(files->path);
    free(files->checkpoint_path);
    free(files->previous_path);
    free(files->origin);
    free(files);
}
