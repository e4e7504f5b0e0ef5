/* Claiming a run's output, and finding what there is to resume. */
#include "engine/run_files.h"

#include "base/memory.h"
#include "engine/scribe.h"
#include <string.h>

static bool says(json_t *attributes, const char *name, const char *text)
{
    const char *value = json_string_value(json_object_get(attributes, name));
    return value && strcmp(value, text) == 0;
}

static saved_kind open_saved(run_files *files, const settings *s, error *err)
{
    bool checkpointed = file_exists(files->checkpoint_path);
    const char *path = checkpointed ? files->checkpoint_path : files->path;
    if (!file_exists(path) || (s->force && !checkpointed && !archive_recognise(path)))
        return SAVED_NOTHING;
    error damage = {0};
    if (checkpointed)
        checkpoint_verify(path, &damage);
    /* A newer format is the better explanation, since it may seal its files in another way. */
    if (!failed(&damage) || archive_recognise(path))
        archive_open(path, &files->saved, err);
    if (failed(&damage))
        fail(err, damage.status, "%s", damage.message);
    if (failed(err))
        return SAVED_NOTHING;
    json_t *root = archive_get_attributes(files->saved, "/", err);
    if (!says(root, "command", command_name(s)))
        fail(err, EASGD_ERR_INPUT, "cannot resume: %s was not written by %s", path, command_name(s));
    saved_kind kind = checkpointed                                                          ? SAVED_STATE
                      : says(root, "status", "diverged")                                    ? SAVED_NOTHING
                      : says(root, "status", "finished") || says(root, "status", "stopped") ? SAVED_CENTER
                                                                                            : SAVED_SETTINGS;
    json_decref(root);
    return kind;
}

bool run_files_given(const run_files *files, const char *name)
{
    for (size_t i = 0; files && i < json_array_size(files->given); i++) {
        const char *text = json_string_value(json_array_get(files->given, i));
        if (text && strcmp(text, name) == 0)
            return true;
    }
    return false;
}

/* The saved settings, less those that the engine chose for the ranks and hosts that it had then. */
static json_t *inheritance(run_files *files, error *err)
{
    const char *choices[] = {"method", "center", "alpha", "tau", "transport", "eval_every"};
    json_t *stored = archive_get_attributes(files->saved, "/settings", err);
    json_t *resume = archive_get_attributes(files->saved, "/resume", err);
    json_array_extend(files->given, json_object_get(resume, "given"));
    json_decref(resume);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (!run_files_given(files, choices[i]))
            json_object_del(stored, choices[i]);
    return stored;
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

static json_t *claim_and_find(run_files *files, const settings *s, error *err)
{
    bool may_exist = s->force || s->resume;
    if (file_check_output(files->path, true, err) != EASGD_OK ||
        claim_take(&files->held, files->path, err) != EASGD_OK)
        return NULL;
    if (!may_exist && file_exists(files->checkpoint_path))
        fail(err, EASGD_ERR_INPUT,
             "%s exists, with a checkpoint; go on with --resume, or start over with --force", files->path);
    if (file_check_output(files->path, may_exist, err) == EASGD_OK && s->resume)
        files->kind = open_saved(files, s, err);
    if (failed(err) || files->kind == SAVED_NOTHING) {
        run_files_forget(files);
        return NULL;
    }
    return inheritance(files, err);
}

easgd_status run_files_open(const comm *world, settings *s, run_files **out, error *err)
{
    json_t *stored = NULL;
    run_files *files = allocate(1, sizeof *files, err);
    if (files) {
        files->path = text_format(err, "%s", s->out);
        files->checkpoint_path = text_format(err, "%s.checkpoint", s->out);
        files->given = json_array();
    }
    if (!failed(err) && world->rank == 0)
        stored = claim_and_find(files, s, err);
    if (comm_agree(world, err) == EASGD_OK && comm_broadcast_json(world, 0, &stored, err) == EASGD_OK &&
        comm_broadcast_json(world, 0, &files->given, err) == EASGD_OK) {
        note_given(files, s);
        comm_broadcast(world, 0, &files->kind, sizeof files->kind);
        if (stored)
            settings_inherit(s, stored, err);
        comm_agree(world, err);
    }
    json_decref(stored);
    if (failed(err))
        run_files_close(files);
    *out = failed(err) ? NULL : files;
    return err->status;
}

bool run_files_resuming(const run_files *files) { return files && files->kind >= SAVED_CENTER; }

void run_files_forget(run_files *files)
{
    archive_close(files->saved);
    files->saved = NULL;
    files->kind = SAVED_NOTHING;
}

void run_files_close(run_files *files)
{
    if (!files)
        return;
    run_files_forget(files);
    claim_release(&files->held);
    json_decref(files->given);
    free(files->path);
    free(files->checkpoint_path);
    free(files);
}
