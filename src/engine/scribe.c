/* Composing run files, and writing them and checkpoints in the background. */
#include "engine/scribe.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/launch.h"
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
        r->scribe->next_publication =
            clock_seconds() + fmin(PUBLICATION_GAP, GAP_PER_COST * COST_PER_BYTE * (double)vector_bytes(r));
        r->scribe->next_checkpoint = clock_seconds() + checkpoint_gap(&r->s, 0);
    }
    return err->status;
}

void scribe_free(scribe *pen)
{
    if (pen)
        task_collect(&pen->writing, true);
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
                          json_pack("{s:O, s:O?, s:I, s:I, s:I, s:f}", "given", r->job->files->given,
                                    "identity", r->goal->identity, "parameters",
                                    (json_int_t)stored_size(r->goal), "samples", (json_int_t)r->at.samples,
                                    "steps", (json_int_t)r->at.steps, "seconds", r->at.seconds),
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

static void write_page(void *self)
{
    scribe *pen = self;
    const run_files *files = pen->run->job->files;
    unsigned char *bytes = NULL;
    size_t size = 0;
    archive_image(pen->page, (void **)&bytes, &size, &pen->failure);
    archive_close(pen->page);
    unsigned char *longer = pen->sealed && bytes ? realloc(bytes, size + SEAL_BYTES) : bytes;
    if (!longer)
        fail(&pen->failure, EASGD_ERR_MEMORY, "out of memory for the checkpoint");
    if (longer && pen->sealed) {
        bytes = longer;
        unsigned long crc = crc32_z(0, bytes, size);
        for (int i = 0; i < SEAL_BYTES; i++)
            bytes[size++] = (unsigned char)(crc >> (8 * i));
    }
    if (!failed(&pen->failure))
        file_replace(pen->sealed ? files->checkpoint_path : files->path, bytes, size, &pen->failure);
    free(bytes);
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
    task_start(&pen->writing, write_page, pen);
}

bool scribe_is_idle(scribe *pen, bool wait, error *err)
{
    if (task_collect(&pen->writing, wait)) {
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

void scribe_remove_checkpoint(const run *r) { file_remove(r->job->files->checkpoint_path); }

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
             "cannot resume: the checkpoint %s is damaged (wrong checksum); restore it, or remove it", path);
    return err->status;
}
