/* Writing run files and checkpoints in the background, no more often than their cost allows. */
#include "runfile/writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "runfile/checksum.h"
#include <math.h>
#include <stdlib.h>

/* Writes are at least so many seconds apart, and this many times their cost. */
static const double PUBLICATION_GAP = 1, CHECKPOINT_GAP = 30, GAP_PER_COST = 50;
static const double COST_PER_BYTE = 2e-9; /* of the model, until a write has been timed */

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
}

static void take_image(timed_writer *writer)
{
    archive_image(writer->content, &writer->image, &writer->image_size, &writer->failure);
    archive_close(writer->content);
    writer->content = NULL;
}

static void write_image(void *self)
{
    timed_writer *writer = self;
    const run_paths *paths = &writer->paths;
    error *err = &writer->failure;
    if (writer->content)
        take_image(writer);
    if (writer->is_checkpoint && !failed(err))
        checksum_append(&writer->image, &writer->image_size, err);
    if (replacement_set_aside(&writer->output.swap, err) == EASGD_OK) {
        const char *path = writer->is_checkpoint ? paths->checkpoint : paths->out;
        if (writer->is_checkpoint && writer->checkpoint_is_sound)
            file_keep_as(path, paths->previous);
        (writer->failing ? file_replace_once : file_replace)(path, writer->image, writer->image_size, err);
        writer->failing = failed(err);
        writer->checkpoint_is_sound |= writer->is_checkpoint && !writer->failing;
    }
    free(writer->image);
    writer->image = NULL;
}

bool timed_writer_write(timed_writer *writer, archive *content, bool checkpoint, double began, error *err)
{
    double building_seconds = clock_seconds() - began;
    timed_writer_is_idle(writer, true, err);
    if (failed(err)) {
        archive_close(content);
        return false;
    }
    writer->content = content;
    writer->is_checkpoint = checkpoint;
    writer->building_seconds = building_seconds;
    if (writer->shares_hdf5)
        take_image(writer);
    thread_start(&writer->writing, write_image, writer);
    return true;
}

bool timed_writer_is_idle(timed_writer *writer, bool wait, error *err)
{
    if (thread_collect(&writer->writing, wait)) {
        double cost = writer->building_seconds + writer->writing.seconds, now = clock_seconds();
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
    writer->checkpoint_is_sound = false;
}
