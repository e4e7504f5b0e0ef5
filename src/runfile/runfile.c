/* A run file from its lock to its last write. */
#include "runfile/runfile.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/memory.h"
#include "comm/launch.h"
#include "kernel/variant.h"
#include "runfile/inheritance.h"
#include "runfile/writer.h"
#include <math.h>

/* The lock, the saved run's content and all writing are rank 0's. */
struct runfile {
    comm world;
    const logger *logs;
    const char *command;
    file_lock lock;
    saved_run saved;
    inheritance inherited;
    run_writer writer;
    job_result result;
    bool begun;
    bool checkpointed; /* the run has had a checkpoint */
};

static bool is_resuming(const runfile *file) { return file->saved.kind >= SAVED_CENTER; }

/* Whatever is at the output is kept until the new run is worth more, unless the run carries it on. */
static void guard_old_output(runfile *file, error *err)
{
    const run_paths *paths = &file->writer.paths;
    replacement *swap = &file->writer.swap;
    replacement_start(swap, paths->out, archive_has_status(paths->out, "finished"), err);
    replacement_add(swap, ".checkpoint", err);
    replacement_add(swap, ".checkpoint.previous", err);
    bool carried_on = file->saved.kind != SAVED_NOTHING && !file->saved.finished;
    bool has_value = file_exists(paths->checkpoint) ||
                     (file_exists(paths->out) && !archive_has_status(paths->out, "diverged"));
    swap->old = !failed(err) && has_value && !carried_on ? OLD_IN_PLACE : OLD_NONE;
    file->writer.checkpoint_is_sound = file->saved.checkpoint_is_sound && swap->old == OLD_NONE;
}

static void lock_and_find(runfile *file, const settings *s, error *err)
{
    const run_paths *paths = &file->writer.paths;
    bool may_exist = s->force || s->resume;
    if (file_check_output(paths->out, true, err) != EASGD_OK ||
        lock_take(&file->lock, paths->out, err) != EASGD_OK)
        return;
    if (!may_exist && file_exists(paths->checkpoint))
        fail(err, EASGD_ERR_INPUT,
             "%s exists, with a checkpoint; go on with --resume, or start over with --force", paths->out);
    if (file_check_output(paths->out, may_exist, err) == EASGD_OK && s->resume)
        saved_run_open(paths, file->command, s->force, &file->saved, err);
    guard_old_output(file, err);
}

easgd_status runfile_open(const comm *world, settings *s, const logger *logs, runfile **out, error *err)
{
    runfile *file = allocate(1, sizeof *file, err);
    if (file) {
        *file = (runfile){
            .world = *world, .logs = logs, .command = s->command == FOR_LIBRARY ? "library" : "train"};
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
    if (failed(err))
        runfile_close(file);
    *out = failed(err) ? NULL : file;
    return err->status;
}

void runfile_close(runfile *file)
{
    if (!file)
        return;
    runfile_wait(file, &(error){0});
    saved_run_close(&file->saved);
    replacement_finish(&file->writer.swap, file->result, file->begun ? file->logs : NULL);
    lock_release(&file->lock);
    json_decref(file->inherited.given);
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

static void refuse_difference(const char *what, json_t *now, json_t *saved, error *err)
{
    if (json_equal(now, saved))
        return;
    char *texts[] = {json_dumps(now, JSON_ENCODE_ANY), json_dumps(saved, JSON_ENCODE_ANY)};
    fail(err, EASGD_ERR_INPUT,
         "cannot resume: the data or the model has changed: %s is %.200s, but the saved run has %.200s", what,
         texts[0] ? texts[0] : "none", texts[1] ? texts[1] : "none");
    free(texts[0]);
    free(texts[1]);
}

easgd_status runfile_check_identity(const runfile *file, json_t *identity, size_t parameters, error *err)
{
    const char *name;
    json_t *resume = archive_get_attributes(file->saved.content, "/resume", err);
    json_t *value, *count = json_integer((json_int_t)parameters);
    json_object_foreach (identity, name, value)
        refuse_difference(name, value, json_object_get(json_object_get(resume, "identity"), name), err);
    refuse_difference("the number of parameters", count, json_object_get(resume, "parameters"), err);
    json_decref(count);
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
    if (file->world.rank == 0 && !is_resuming(file) && file->writer.swap.old != OLD_IN_PLACE)
        run_writer_remove_checkpoints(&file->writer);
    file->begun = true;
    file->checkpointed = is_resuming(file);
    run_writer_start_timers(&file->writer, model_bytes);
    saved_run_close(&file->saved);
}

archive *runfile_compose(const runfile *file, const char *status, json_t *root, json_t *options,
                         json_t *resume, json_t *summary, error *err)
{
    char mpi[MPI_VERSION_TEXT_SIZE];
    archive *content;
    archive_create(&content, err);
    json_t *common = json_pack("{ss ss ss ss}", "status", status, "command", file->command, "mpi_version",
                               launch_mpi_version(mpi), "kernels", isa_name(isa_in_use()));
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
    return run_writer_is_idle(&file->writer, false, err) && !failed(err) &&
           clock_seconds() >= file->writer.next_publication;
}

bool runfile_checkpoint_due(runfile *file, error *err)
{
    return run_writer_is_idle(&file->writer, false, err) && clock_seconds() >= file->writer.next_checkpoint;
}

void runfile_write(runfile *file, archive *content, bool checkpoint, double began, error *err)
{
    if (run_writer_write(&file->writer, content, checkpoint, began, err))
        file->checkpointed |= checkpoint;
}

void runfile_wait(runfile *file, error *err) { run_writer_is_idle(&file->writer, true, err); }

void runfile_finish(runfile *file, archive *content, job_result worth, error *err)
{
    error trouble = {0};
    runfile_wait(file, &(error){0}); /* the next write will meet any lasting trouble */
    file->result = worth;
    if (worth == RESULT_WORTHLESS && file->writer.swap.old != OLD_NONE) {
        archive_close(content);
        return;
    }
    if (!content)
        fail(&trouble, EASGD_ERR_IO, "cannot write %s", file->writer.paths.out);
    runfile_write(file, content, false, clock_seconds(), &trouble);
    runfile_wait(file, &trouble);
    if (failed(&trouble)) {
        fail(err, trouble.status, "%s", trouble.message);
        file->result = file->writer.checkpoint_is_sound ? RESULT_PARTIAL : RESULT_WORTHLESS;
    } else if (worth == RESULT_COMPLETE) {
        run_writer_remove_checkpoints(&file->writer);
    }
}
