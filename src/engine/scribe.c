/* Composing run files, and writing them and checkpoints in the background. */
#include "engine/scribe.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/launch.h"
#include "engine/ending.h"
#include "engine/ledger.h"
#include "engine/plan.h"
#include "engine/run_files.h"
#include "engine/stored.h"
#include "kernel/variant.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

/* Writes are at least so many seconds apart, and this many times their cost. */
static const double PUBLICATION_GAP = 1, CHECKPOINT_GAP = 30, GAP_PER_COST = 50;
static const double COST_PER_BYTE = 2e-9; /* of the center, until a write has been timed */

/* A checkpoint is an HDF5 file followed by its CRC-32, low byte first; HDF5 ignores what follows a file. */
enum { SEAL_BYTES = 4 };
static const unsigned long SEALED_CRC = 0x2144df1c; /* the CRC-32 of any bytes that end in their own */

const char *command_name(const settings *s) { return s->command == FOR_LIBRARY ? "library" : "train"; }

static double checkpoint_gap(const settings *s, double cost)
{
    return s->has.checkpoint_every ? s->checkpoint_every : fmax(CHECKPOINT_GAP, GAP_PER_COST * cost);
}

easgd_status scribe_create(run *r, error *err)
{
    r->scribe = allocate(1, sizeof *r->scribe, err);
    if (r->scribe) {
        r->scribe->run = r;
        r->scribe->checkpointed = run_files_resuming(r->job->files);
        double gap = fmin(PUBLICATION_GAP, GAP_PER_COST * COST_PER_BYTE * (double)vector_bytes(r));
        r->scribe->next_publication =
            clock_seconds() + (r->job->files->swap.old == OLD_IN_PLACE ? PUBLICATION_GAP : gap);
        r->scribe->next_checkpoint = clock_seconds() + checkpoint_gap(&r->s, 0);
    }
    return err->status;
}

void scribe_free(scribe *pen)
{
    if (pen)
        thread_collect(&pen->writing, true);
    free(pen);
}

archive *scribe_compose(run *r, const char *status, json_t *summary, error *err)
{
    const ledger *book = r->ledger;
    char mpi[MPI_VERSION_TEXT_SIZE];
    archive *page;
    archive_create(&page, err);
    stored_put_attributes(page, "/",
                          json_pack("{s:s, s:s, s:s, s:s, s:s, s:i}", "status", status, "command",
                                    command_name(&r->s), "transport", plan_transport(&r->plan), "mpi_version",
                                    launch_mpi_version(mpi), "kernels", isa_name(isa_in_use()), "workers",
                                    r->plan.workers),
                          err);
    stored_put_attributes(page, "/settings", settings_to_json(&r->s, false), err);
    stored_put_attributes(page, "/resume",
                          json_pack("{s:O, s:O?, s:I, s:I, s:I, s:f, s:b}", "given", r->job->files->given,
                                    "identity", r->goal->identity, "parameters",
                                    (json_int_t)stored_size(r->goal), "samples", (json_int_t)r->at.samples,
                                    "steps", (json_int_t)r->at.steps, "seconds", r->at.seconds,
                                    "checkpointed", r->scribe->checkpointed),
                          err);
    if (summary)
        archive_put_attributes(page, "/summary", summary, err);
    archive_put_series(page, "/center", &book->center, err);
    archive_put_series(page, "/workers", &book->workers, err);
    if (r->s.trace_parameters)
        archive_put_array(page, "/center/parameters", ELEMENT_F64,
                          (shape){2, {book->path.count, book->path.width}}, book->path.values, NULL, err);
    stored_put_vector(page, "/model/parameters", r->goal, book->kept, err);
    if (r->goal->describe && !failed(err))
        r->goal->describe(r->goal->self, book->kept, page, err);
    return page;
}

static void take_image(scribe *pen)
{
    archive_image(pen->page, &pen->image, &pen->image_size, &pen->failure);
    archive_close(pen->page);
    pen->page = NULL;
}

static void seal_image(scribe *pen)
{
    unsigned char *bytes = realloc(pen->image, pen->image_size + SEAL_BYTES);
    if (!bytes) {
        fail(&pen->failure, EASGD_ERR_MEMORY, "out of memory for the checkpoint");
        return;
    }
    pen->image = bytes;
    unsigned long crc = crc32_z(0, bytes, pen->image_size);
    for (int i = 0; i < SEAL_BYTES; i++)
        bytes[pen->image_size++] = (unsigned char)(crc >> (8 * i));
}

static void write_page(void *self)
{
    scribe *pen = self;
    run_files *files = pen->run->job->files;
    if (pen->page)
        take_image(pen);
    if (pen->sealed && !failed(&pen->failure))
        seal_image(pen);
    if (replacement_set_aside(&files->swap, &pen->failure) == EASGD_OK) {
        if (pen->sealed && files->checkpoint_is_sound)
            file_keep_as(files->checkpoint_path, files->previous_path);
        (pen->failing ? file_replace_once : file_replace)(pen->sealed ? files->checkpoint_path : files->path,
                                                          pen->image, pen->image_size, &pen->failure);
        pen->failing = failed(&pen->failure);
        files->checkpoint_is_sound |= pen->sealed && !pen->failing;
    }
    free(pen->image);
    pen->image = NULL;
}

void scribe_write(scribe *pen, archive *page, bool checkpoint, double began, error *err)
{
    double building_seconds = clock_seconds() - began;
    scribe_is_idle(pen, true, err);
    if (failed(err)) {
        archive_close(page);
        return;
    }
    pen->page = page;
    pen->sealed = checkpoint;
    pen->building_seconds = building_seconds;
    pen->checkpointed |= checkpoint;
    if (pen->run->s.command == FOR_LIBRARY) /* the caller may use HDF5 too, and knows nothing of our lock */
        take_image(pen);
    thread_start(&pen->writing, write_page, pen);
}

bool scribe_is_idle(scribe *pen, bool wait, error *err)
{
    if (thread_collect(&pen->writing, wait)) {
        double cost = pen->building_seconds + pen->writing.seconds, now = clock_seconds();
        if (pen->sealed)
            pen->next_checkpoint = now + checkpoint_gap(&pen->run->s, cost);
        else
            pen->next_publication = now + fmax(PUBLICATION_GAP, GAP_PER_COST * cost);
        if (failed(&pen->failure))
            fail(err, pen->failure.status, "%s", pen->failure.message);
        pen->failure = (error){0};
    }
    return !pen->writing.started;
}

void scribe_publish_if_due(scribe *pen, error *err)
{
    double now = clock_seconds();
    if (scribe_is_idle(pen, false, err) && !failed(err) && now >= pen->next_publication)
        scribe_write(pen, scribe_compose(pen->run, "running", NULL, err), false, now, err);
}

static job_result worth_of(const run *r, const char *status, ending end)
{
    if (strcmp(status, "finished") == 0)
        return RESULT_COMPLETE;
    return endings[end].resumable && r->at.steps > 0 ? RESULT_PARTIAL : RESULT_WORTHLESS;
}

void scribe_finish(run *r, json_t *summary, error *err)
{
    run_files *files = r->job->files;
    const char *status = json_string_value(json_object_get(summary, "status"));
    ending end = ending_named(json_string_value(json_object_get(summary, "reason")));
    error trouble = {0};
    scribe_is_idle(r->scribe, true, &(error){0}); /* the next write will meet any lasting trouble */
    files->result = worth_of(r, status, end);
    if (files->result == RESULT_WORTHLESS && files->swap.old != OLD_NONE)
        return;
    scribe_write(r->scribe, scribe_compose(r, status, summary, &trouble), false, clock_seconds(), &trouble);
    scribe_is_idle(r->scribe, true, &trouble);
    if (failed(&trouble)) {
        fail(err, trouble.status, "%s", trouble.message);
        files->result = files->checkpoint_is_sound ? RESULT_PARTIAL : RESULT_WORTHLESS;
    } else if (strcmp(status, "finished") == 0) {
        run_files_remove_checkpoints(files);
    }
}

easgd_status checkpoint_verify(const char *path, error *err)
{
    unsigned char block[1 << 16];
    unsigned long crc = 0;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(err, EASGD_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));
    for (size_t size; (size = fread(block, 1, sizeof block, stream)) > 0;)
        crc = crc32_z(crc, block, size);
    fclose(stream);
    if (crc != SEALED_CRC)
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: the checkpoint %s is damaged (wrong checksum), and nothing else is left of the "
             "run; restore it, or remove it",
             path);
    return err->status;
}
