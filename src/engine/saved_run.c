/* Choosing among a run's checkpoints and its own model. */
#include "engine/saved_run.h"

#include "engine/scribe.h"
#include "runfile/trace_columns.h"
#include <string.h>

/* A new reference, or NULL. */
static json_t *attribute(archive *file, const char *group, const char *name)
{
    json_t *members = file ? archive_get_attributes(file, group, &(error){0}) : NULL;
    json_t *value = json_incref(json_object_get(members, name));
    json_decref(members);
    return value;
}

/* Releases `wanted`. */
static bool attribute_is(archive *file, const char *group, const char *name, json_t *wanted)
{
    json_t *value = attribute(file, group, name);
    bool same = json_equal(value, wanted);
    json_decref(value);
    json_decref(wanted);
    return same;
}

static bool has_status(archive *file, const char *status)
{
    return attribute_is(file, "/", "status", json_string(status));
}

static json_int_t saved_steps(archive *file)
{
    json_t *value = attribute(file, "/resume", "steps");
    json_int_t steps = json_integer_value(value);
    json_decref(value);
    return steps;
}

/* NULL if it is absent, or damaged, which `damage` then says. */
static archive *open_checkpoint(const char *path, error *damage, error *err)
{
    archive *file = NULL;
    if (!file_exists(path))
        return NULL;
    bool sound = checkpoint_verify(path, damage) == EASGD_OK;
    /* A newer format is the better explanation, since it may seal its files in another way. */
    if (sound || archive_recognise(path))
        archive_open(path, &file, err);
    if (!sound)
        archive_close(file);
    return sound ? file : NULL;
}

static bool has_trained(archive *file)
{
    series trace = center_series();
    bool trained = archive_get_series(file, "/center", &trace, &(error){0}) == EASGD_OK && trace.count > 0 &&
                   series_row(&trace, trace.count - 1)[CENTER_STEPS] > 0;
    series_free(&trace);
    return trained;
}

/* For a run file with no checkpoint to go on from. */
static void judge_run_file(run_files *files, const char *lack, error *err)
{
    archive *file = files->saved;
    /* Starting over loses less than the time to a first checkpoint, and keeps the promise of the same bits.
     */
    bool repeats = attribute_is(file, "/settings", "deterministic", json_true()) &&
                   attribute_is(file, "/resume", "checkpointed", json_false()) && has_status(file, "running");
    if (has_status(file, "finished")) {
        files->kind = SAVED_CENTER;
        files->finished = true;
        files->origin = text_format(err, "the finished model in %s", files->path);
    } else if (has_status(file, "diverged")) {
        files->origin = text_format(err, "%s had diverged", files->path);
    } else if (repeats || !has_trained(file)) {
        files->kind = SAVED_SETTINGS;
        files->origin = text_format(err, "%s ended before its first checkpoint", files->path);
    } else {
        files->kind = SAVED_CENTER;
        files->origin =
            text_format(err, "the model in %s, with a new optimizer state: %s", files->path, lack);
    }
}

easgd_status saved_run_find(run_files *files, const settings *s, error *err)
{
    error damage = {0}, unreadable = {0};
    const char *path = files->checkpoint_path;
    archive *own = NULL, *state = open_checkpoint(path, &damage, err);
    const char *lack = failed(&damage) ? "its checkpoint is damaged" : "its checkpoint is missing";
    files->checkpoint_is_sound = state != NULL;
    if (!state)
        state = open_checkpoint(path = files->previous_path, &(error){0}, err);
    if (file_exists(files->path))
        archive_open(files->path, &own, &unreadable);
    /* A job that is killed just as it finishes leaves its checkpoints behind. */
    if (state && !(has_status(own, "finished") && saved_steps(own) > saved_steps(state))) {
        files->saved = state;
        files->kind = SAVED_STATE;
        files->origin = files->checkpoint_is_sound
                            ? text_format(err, "the checkpoint %s", path)
                            : text_format(err, "the previous checkpoint %s: the last one is %s", path,
                                          failed(&damage) ? "damaged" : "missing");
        archive_close(own);
    } else if (own) {
        archive_close(state);
        files->saved = own;
        path = files->path;
        judge_run_file(files, lack, err);
    } else if (failed(&damage) || (failed(&unreadable) && (!s->force || archive_recognise(files->path)))) {
        const error *cause = failed(&damage) ? &damage : &unreadable;
        fail(err, cause->status, "%s", cause->message);
    }
    if (files->saved && !attribute_is(files->saved, "/", "command", json_string(command_name(s))))
        fail(err, EASGD_ERR_INPUT, "cannot resume: %s was not written by %s", path, command_name(s));
    return err->status;
}
