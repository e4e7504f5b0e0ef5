/* Writing run files and checkpoints in the background, no more often than their cost allows. */
#include "runfile/writer.h"

#include "base/clock.h"
#include "base/file.h"
#include <math.h>

/* Writes are at least so many seconds apart, and this many times their cost. */
static const double PUBLICATION_GAP = 1, CHECKPOINT_GAP = 30, GAP_PER_COST = 50;
static const double COST_PER_BYTE = 2e-9; /* of the model, until a write has been timed */

/* A checkpoint is committed without parts that have not changed for so many seconds, and for as long as a
 * slow disk takes to sync them. Their workers are frozen, or cannot write. */
static const double PART_PATIENCE = 3, SYNC_SECONDS_PER_BYTE = 1e-8;

static double checkpoint_gap(const timed_writer *writer, double cost)
{
    return writer->checkpoint_every >= 0 ? writer->checkpoint_every
                                         : fmax(CHECKPOINT_GAP, GAP_PER_COST * cost);
}

void timed_writer_start_timers(timed_writer *writer, size_t model_bytes)
{
    double now = clock_seconds(),
           gap = fmin(PUBLICATION_GAP, GAP_PER_COST * COST_PER_BYTE * (double)model_bytes);
    writer->next_publication =
        now + (writer->output.swap.old == OLD_IN_PLACE || model_bytes == 0 ? PUBLICATION_GAP : gap);
    writer->next_checkpoint = now + checkpoint_gap(writer, 0);
    writer->failing = false;
    writer->model_bytes = model_bytes;
}

static double part_patience(const timed_writer *writer)
{
    return PART_PATIENCE + SYNC_SECONDS_PER_BYTE * (double)writer->model_bytes * writer->parts.count;
}

static int await_parts(const timed_writer *writer)
{
    return parts_await(writer->paths.checkpoint, writer->parts.set, writer->parts.count,
                       part_patience(writer));
}

archive *timed_writer_create(timed_writer *writer, error *err)
{
    part_set parts = writer->upcoming.set;
    /* A large archive takes its temporary file now, which the last write or an old checkpoint may hold. */
    if (archive_is_large(writer->model_bytes) && timed_writer_is_idle(writer, true, err) && parts)
        replacement_set_aside(&writer->output.swap, err);
    return archive_create_for(parts ? writer->paths.checkpoint : writer->paths.out, writer->model_bytes, err);
}

static void seal(timed_writer *writer)
{
    writer->sealed = archive_seal(writer->content, &writer->failure);
    writer->content = NULL;
}

static void commit_checkpoint(timed_writer *writer, error *err)
{
    const run_paths *paths = &writer->paths;
    writer->lacking_parts = await_parts(writer);
    if (writer->checkpoint_is_sound && !failed(err))
        file_keep_as(paths->checkpoint, paths->previous);
    if (sealed_archive_commit(&writer->sealed, paths->checkpoint, true, !writer->failing, err) != EASGD_OK)
        return;
    parts_remove_others(paths->checkpoint, writer->parts.set, writer->sound_parts);
    writer->sound_parts = writer->parts.set;
    writer->checkpoint_is_sound = true;
}

static void commit(void *self)
{
    timed_writer *writer = self;
    error *err = &writer->failure;
    if (writer->content)
        seal(writer);
    replacement_set_aside(&writer->output.swap, err);
    if (writer->is_checkpoint)
        commit_checkpoint(writer, err);
    else
        sealed_archive_commit(&writer->sealed, writer->paths.out, false, !writer->failing, err);
    writer->failing = failed(err);
}

bool timed_writer_write(timed_writer *writer, archive *content, bool checkpoint, double began, error *err)
{
    double building_seconds = clock_seconds() - began;
    timed_writer_is_idle(writer, true, err);
    writer->parts = writer->upcoming;
    writer->upcoming = (expected_parts){0};
    if (failed(err)) {
        archive_close(content);
        if (checkpoint) /* so that they can be removed as orphans */
            await_parts(writer);
        return false;
    }
    writer->content = content;
    writer->is_checkpoint = checkpoint;
    writer->building_seconds = building_seconds;
    if (writer->shares_hdf5)
        seal(writer);
    thread_start(&writer->writing, commit, writer);
    return true;
}

bool timed_writer_is_idle(timed_writer *writer, bool wait, error *err)
{
    if (thread_collect(&writer->writing, wait)) {
        double cost = writer->building_seconds + writer->writing.seconds, now = clock_seconds();
        if (writer->lacking_parts > 0 && !failed(&writer->failure)) {
            log_note(writer->logs,
                     "The checkpoint lacks %d of its %d parts: their workers stalled or could not write",
                     writer->lacking_parts, writer->parts.count);
            cost -= part_patience(writer);
        }
        writer->lacking_parts = 0;
        if (writer->is_checkpoint)
            writer->next_checkpoint = now + checkpoint_gap(writer, cost);
        else
            writer->next_publication = now + fmax(PUBLICATION_GAP, GAP_PER_COST * cost);
        if (failed(&writer->failure))
            fail(err, writer->failure.status, "%s", writer->failure.message);
        writer->failure = (error){0};
    }
    return !writer->writing.started;
}

void timed_writer_remove_checkpoints(timed_writer *writer)
{
    file_remove(writer->paths.previous);
    file_remove(writer->paths.checkpoint);
    parts_remove_others(writer->paths.checkpoint, 0, 0);
    writer->checkpoint_is_sound = false;
    writer->sound_parts = 0;
}
