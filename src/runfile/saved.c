/* Choosing among a run's checkpoints and its own model. */
#include "runfile/saved.h"

#include "base/file.h"
#include "base/text.h"
#include "runfile/checksum.h"
#include "runfile/trace_columns.h"
#include <stdlib.h>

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
    bool sound = checksum_verify(path, damage) == EASGD_OK;
    /* A newer format is the better explanation, since it may end its files in another way. */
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
static void judge_run_file(saved_run *out, const char *path, const char *lack, error *err)
{
    archive *file = out->content;
    /* Starting over loses less than the time to a first checkpoint, and keeps the promise of the same bits.
     */
    bool repeats = attribute_is(file, "/settings", "deterministic", json_true()) &&
                   attribute_is(file, "/resume", "checkpointed", json_false()) && has_status(file, "running");
    if (has_status(file, "finished")) {
        out->kind = SAVED_CENTER;
        out->finished = true;
        out->origin = text_format(err, "the finished model in %s", path);
    } else if (has_status(file, "diverged")) {
        out->origin = text_format(err, "%s had diverged", path);
    } else if (repeats || !has_trained(file)) {
        out->kind = SAVED_SETTINGS;
        out->origin = text_format(err, "%s ended before its first checkpoint", path);
    } else {
        out->kind = SAVED_CENTER;
        out->origin = text_format(err, "the model in %s, with a new optimizer state: %s", path, lack);
    }
}

easgd_status saved_run_open(const run_paths *paths, const char *command, bool force, saved_run *out,
                            error *err)
{
    error damage = {0}, unreadable = {0};
    const char *path = paths->checkpoint;
    archive *own = NULL, *state = open_checkpoint(path, &damage, err);
    const char *lack = failed(&damage) ? "its checkpoint is damaged" : "its checkpoint is missing";
    out->checkpoint_is_sound = state != NULL;
    if (!state)
        state = open_checkpoint(path = paths->previous, &(error){0}, err);
    if (file_exists(paths->out))
        archive_open(paths->out, &own, &unreadable);
    /* A job that is killed just as it finishes leaves its checkpoints behind. */
    if (state && !(has_status(own, "finished") && saved_steps(own) > saved_steps(state))) {
        out->content = state;
        out->kind = SAVED_STATE;
        out->origin = out->checkpoint_is_sound
                          ? text_format(err, "the checkpoint %s", path)
                          : text_format(err, "the previous checkpoint %s: the last one is %s", path,
                                        failed(&damage) ? "damaged" : "missing");
        archive_close(own);
    } else if (own) {
        archive_close(state);
        out->content = own;
        path = paths->out;
        judge_run_file(out, path, lack, err);
    } else if (failed(&damage) || (failed(&unreadable) && (!force || archive_recognise(paths->out)))) {
        const error *cause = failed(&damage) ? &damage : &unreadable;
        fail(err, cause->status, "%s", cause->message);
    }
    if (out->content && !attribute_is(out->content, "/", "command", json_string(command)))
        fail(err, EASGD_ERR_INPUT, "cannot resume: %s was not written by %s", path, command);
    return err->status;
}

easgd_status saved_search_open(const char *path, saved_run *out, error *err)
{
    if (!file_exists(path) || archive_open(path, &out->content, err) != EASGD_OK)
        return err->status;
    if (!attribute_is(out->content, "/", "command", json_string("search")))
        return fail(err, EASGD_ERR_INPUT, "cannot resume %s: it is not the file of a search", path);
    out->kind = SAVED_CENTER;
    out->finished = has_status(out->content, "finished");
    return EASGD_OK;
}

void saved_run_close(saved_run *saved)
{
    archive_close(saved->content);
    free(saved->origin);
    *saved = (saved_run){0};
}
