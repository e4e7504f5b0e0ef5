/* A run file from its lock to its last write. */
#include "runfile/runfile.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/memory.h"
#include "comm/launch.h"
#include "kernel/variant.h"
#include "runfile/identity.h"
#include "runfile/inheritance.h"
#include "runfile/writer.h"
#include <math.h>
#include <string.h>

/* The lock, the saved run's content and all writing but that of parts are rank 0's. */
struct runfile {
    comm world;
    const logger *logs;
    int command; /* one FOR_ value */
    file_lock lock;
    saved_run saved;
    inheritance inherited;
    timed_writer writer;
    part_writer own_part;
    bool sees_folder;

    bool begun;
    bool checkpointed; /* the run has had a checkpoint */
};

static bool is_resuming(const runfile *file) { return file->saved.kind >= SAVED_CENTER; }

static const char *command_name(int command)
{
    return command == FOR_SOLVE     ? "solve"
           : command == FOR_SEARCH  ? "search"
           : command == FOR_LIBRARY ? "library"
                                    : "train";
}

/* Whether the command keeps checkpoints. */
static bool trains(const runfile *file) { return file->command & (FOR_TRAIN | FOR_LIBRARY); }

/* Checkpoints and their parts go wherever the old output goes. */
static void guard_checkpoints(replacement *swap, error *err)
{
    text_list parts = {0};
    replacement_add(swap, ".checkpoint", err);
    if (replacement_add(swap, ".checkpoint.previous", err) == EASGD_OK)
        parts_list(swap->paths.items[1], &parts, err);
    for (size_t i = 0; i < parts.count; i++)
        if (!text_ends_with(parts.items[i], ".partial"))
            replacement_add(swap, parts.items[i] + strlen(swap->paths.items[0]), err);
    text_list_free(&parts);
}

/* Whatever is at the output is kept until the new run is worth more, unless the run carries it on. */
static void guard_old_output(runfile *file, error *err)
{
    const run_paths *paths = &file->writer.paths;
    replacement *swap = &file->writer.output.swap;
    bool carried_on = file->saved.kind != SAVED_NOTHING, has_value = file_exists(paths->out);
    replacement_start(swap, paths->out, archive_has_status(paths->out, "finished"), err);
    if (trains(file)) {
        guard_checkpoints(swap, err);
        carried_on &= !file->saved.finished;
        has_value =
            file_exists(paths->checkpoint) || (has_value && !archive_has_status(paths->out, "diverged"));
    }
    swap->old = !failed(err) && has_value && !carried_on ? OLD_IN_PLACE : OLD_NONE;
    file->writer.checkpoint_is_sound = file->saved.checkpoint_is_sound && swap->old == OLD_NONE;
    file->writer.sound_parts = file->saved.kind == SAVED_STATE ? part_set_of(file->saved.content) : 0;
}

static void lock_and_find(runfile *file, const settings *s, error *err)
{
    const run_paths *paths = &file->writer.paths;
    bool may_exist = s->force || s->resume;
    if (file_check_output(paths->out, true, err) != EASGD_OK ||
        lock_take(&file->lock, paths->out, err) != EASGD_OK)
        return;
    if (!may_exist && trains(file) && file_exists(paths->checkpoint))
        fail(err, EASGD_ERR_INPUT,
             "%s exists, with a checkpoint; go on with --resume, or start over with --force", paths->out);
    bool resumes = file_check_output(paths->out, may_exist, err) == EASGD_OK && s->resume;
    if (resumes && trains(file))
        saved_run_open(paths, command_name(file->command), s->force, &file->saved, err);
    else if (resumes)
        saved_search_open(paths->out, &file->saved, err);
    guard_old_output(file, err);
}

/* Collective. */
static void find_folder(runfile *file)
{
    file->sees_folder = parts_folder_is_shared(&file->world, file->writer.paths.checkpoint);
    int64_t elsewhere = !file->sees_folder;
    comm_reduce(&file->world, REDUCE_SUM, ELEMENT_I64, &elsewhere, 1);
    if (elsewhere > 0 && file->world.rank == 0)
        log_note(
            file->logs,
            "%lld of %d ranks cannot see the folder of %s, so checkpoints will lack their optimizer state",
            (long long)elsewhere, file->world.size, file->writer.paths.out);
}

easgd_status runfile_open(const comm *world, settings *s, const logger *logs, runfile **out, error *err)
{
    runfile *file = allocate(1, sizeof *file, err);
    if (file) {
        *file = (runfile){.world = *world, .logs = logs, .command = s->command, .writer.logs = logs};
        run_paths_create(s->out, &file->writer.paths, err);
    }
    if (!failed(err) && world->rank == 0)
        lock_and_find(file, s, err);
    if (comm_agree(world, err) == EASGD_OK) {
        comm_broadcast(world, 0, &file->saved.kind, sizeof file->saved.kind);
        comm_broadcast(world, 0, &file->saved.finished, sizeof file->saved.finished);
        inheritance_apply(world, &file->saved, s, &file->inherited, err);
        file->writer.checkpoint_every = s->has.checkpoint_every ? s->checkpoint_every : -1;
        file->writer.shares_hdf5 = s->command == FOR_LIBRARY;
    }
    if (!failed(err) && trains(file))
        find_folder(file);
    if (failed(err))
        runfile_close(file);
    *out = failed(err) ? NULL : file;
    return err->status;
}

/* Those of a checkpoint that was never committed, or that went with a replaced output. */
static void remove_orphan_parts(const run_paths *paths)
{
    static const char *const set_aside[] = {".replaced", ".replaced2"};
    char target[PATH_MAX];
    parts_remove_orphans(paths->checkpoint);
    for (size_t i = 0; i < COUNT_OF(set_aside); i++) {
        error err = {0};
        char *output = text_format(&err, "%s%s", file_resolve(paths->out, target), set_aside[i]);
        char *checkpoint = output ? text_format(&err, "%s.checkpoint", output) : NULL;
        if (checkpoint && !lock_is_held(output))
            parts_remove_orphans(checkpoint);
        free(output);
        free(checkpoint);
    }
}

void runfile_close(runfile *file)
{
    if (!file)
        return;
    runfile_wait(file, &(error){0});
    thread_collect(&file->own_part.writing, true);
    saved_run_close(&file->saved);
    output_close(&file->writer.output, file->begun || !trains(file) ? file->logs : NULL);
    if (file->world.rank == 0 && file->begun && trains(file))
        remove_orphan_parts(&file->writer.paths);
    lock_release(&file->lock);
    json_decref(file->inherited.given);
    json_decref(file->inherited.stored);
    run_paths_free(&file->writer.paths);
    free(file);
}

saved_kind runfile_saved_kind(const runfile *file) { return file ? file->saved.kind : SAVED_NOTHING; }

bool runfile_was_finished(const runfile *file) { return file && file->saved.finished; }

bool runfile_was_extended(const runfile *file) { return file && file->inherited.extended; }

bool runfile_given(const runfile *file, const char *option)
{
    return file && inheritance_given(&file->inherited, option);
}

archive *runfile_saved(const runfile *file) { return file->saved.content; }

json_t *runfile_saved_settings(const runfile *file) { return file->inherited.stored; }

output_file *runfile_output(runfile *file) { return &file->writer.output; }

easgd_status runfile_check_identity(const runfile *file, json_t *identity, size_t parameters, error *err)
{
    const char *subject = "the data or the model", *count = "the number of parameters";
    json_t *resume = archive_get_attributes(file->saved.content, "/resume", err);
    json_t *now = json_pack("{sI}", count, (json_int_t)parameters);
    json_t *saved = json_pack("{sO?}", count, json_object_get(resume, "parameters"));
    identity_check(identity, json_object_get(resume, "identity"), subject, "", err);
    identity_check(now, saved, subject, "", err);
    json_decref(now);
    json_decref(saved);
    json_decref(resume);
    return err->status;
}

json_t *runfile_saved_summary(runfile *file, error *err)
{
    const error *change = &file->inherited.change;
    json_t *summary = NULL;
    if (failed(change)) {
        fail(err, change->status, "%s", change->message);
    } else if (file->world.rank == 0) {
        summary = archive_get_attributes(file->saved.content, "/summary", err);
        /* A file leaves out what is null. */
        json_object_update_missing_new(summary, json_pack("{sn sn sn sn sn sn sn}", "epochs",
                                                          "samples_per_second", "alpha", "tau", "train_loss",
                                                          "validation_loss", "validation_accuracy"));
        log_note(file->logs, "%s is already finished, and is left as it is", file->writer.paths.out);
        if (trains(file)) /* those of a job that was killed just as it finished */
            timed_writer_remove_checkpoints(&file->writer);
    }
    comm_broadcast_json(&file->world, 0, &summary, err);
    return summary;
}

void runfile_begin(runfile *file, int64_t steps, double fraction, size_t model_bytes)
{
    const char *origin = file->saved.origin;
    if (origin && is_resuming(file))
        log_note(file->logs, "Resuming at step %lld, %.0f%% of the run, from %s", (long long)steps,
                 floor(100 * fraction), origin);
    else if (origin)
        log_note(file->logs, "Starting from step 0: %s", origin);
    runfile_wait(file, &(error){0});
    if (file->world.rank == 0 && trains(file) && !is_resuming(file) &&
        file->writer.output.swap.old != OLD_IN_PLACE)
        timed_writer_remove_checkpoints(&file->writer);
    file->begun = true;
    file->checkpointed = is_resuming(file);
    timed_writer_start_timers(&file->writer, model_bytes);
    saved_run_close(&file->saved);
}

bool runfile_sees_folder(const runfile *file) { return file->sees_folder; }

archive *runfile_begin_part(runfile *file, part_set set, int worker, error *err)
{
    char path[PATH_MAX];
    return part_writer_begin(&file->own_part, part_path(file->writer.paths.checkpoint, set, worker, path),
                             file->writer.model_bytes, err);
}

void runfile_write_part(runfile *file, archive *part, error *err)
{
    part_writer_commit(&file->own_part, part, err);
}

archive *runfile_open_part(const runfile *file, part_set set, int worker)
{
    return part_open(file->writer.paths.checkpoint, set, worker);
}

void runfile_begin_checkpoint(runfile *file, part_set set, int parts)
{
    file->writer.upcoming = (expected_parts){set, parts};
}

archive *runfile_compose(runfile *file, const char *status, json_t *root, json_t *options, json_t *resume,
                         json_t *summary, error *err)
{
    char mpi[MPI_VERSION_TEXT_SIZE];
    archive *content = timed_writer_create(&file->writer, err);
    json_t *common = json_pack("{ss ss}", "status", status, "command", command_name(file->command));
    if (file->command != FOR_SEARCH)
        json_object_update_new(common, json_pack("{ss ss}", "mpi_version", launch_mpi_version(mpi), "kernels",
                                                 isa_name(isa_in_use())));
    if (file->writer.upcoming.set) {
        json_object_set_new(common, "format_version", json_integer(CHECKPOINT_FORMAT_VERSION));
        part_set_store(file->writer.upcoming.set, content, err);
    }
    json_object_update_new(common, root);
    archive_put_attributes(content, "/", common, err);
    archive_put_attributes(content, "/settings", options, err);
    if (resume) {
        json_object_set(resume, "given", file->inherited.given);
        json_object_set_new(resume, "checkpointed", json_boolean(file->checkpointed));
        archive_put_attributes(content, "/resume", resume, err);
    }
    if (summary)
        archive_put_attributes(content, "/summary", summary, err);
    json_decref(common);
    json_decref(resume);
    return content;
}

bool runfile_publication_due(runfile *file, error *err)
{
    return timed_writer_is_idle(&file->writer, false, err) && !failed(err) &&
           clock_seconds() >= file->writer.next_publication;
}

bool runfile_checkpoint_due(runfile *file, error *err)
{
    return timed_writer_is_idle(&file->writer, false, err) && clock_seconds() >= file->writer.next_checkpoint;
}

void runfile_write(runfile *file, archive *content, bool checkpoint, double began, error *err)
{
    if (timed_writer_write(&file->writer, content, checkpoint, began, err))
        file->checkpointed |= checkpoint;
}

void runfile_wait(runfile *file, error *err) { timed_writer_is_idle(&file->writer, true, err); }

void runfile_finish(runfile *file, archive *content, job_result worth, error *err)
{
    error trouble = {0};
    runfile_wait(file, &(error){0}); /* the next write will meet any lasting trouble */
    file->writer.output.result = worth;
    if (!output_accepts(&file->writer.output, worth)) {
        archive_close(content);
        return;
    }
    if (!content)
        fail(&trouble, EASGD_ERR_IO, "cannot write %s", file->writer.paths.out);
    runfile_write(file, content, false, clock_seconds(), &trouble);
    runfile_wait(file, &trouble);
    if (failed(&trouble)) {
        fail(err, trouble.status, "%s", trouble.message);
        bool can_resume =
            file->writer.checkpoint_is_sound || (file->command == FOR_SEARCH && worth != RESULT_WORTHLESS);
        file->writer.output.result = can_resume ? RESULT_PARTIAL : RESULT_WORTHLESS;
    } else if (worth == RESULT_COMPLETE && trains(file)) {
        timed_writer_remove_checkpoints(&file->writer);
    }
}
