/* Rank 0's writing of the run file and the checkpoint. The disk is waited for on another thread. */
#pragma once

#include "base/thread.h"
#include "engine/run.h"

typedef struct scribe {
    run *run;
    thread writing;
    archive *page; /* what is being written, until it has become the image */
    void *image;
    size_t image_size;
    bool sealed;       /* it is a checkpoint */
    bool checkpointed; /* the run has had one */
    bool failing;      /* the last write failed for all its tries, so the next gets one */
    double building_seconds;
    error failure;
    double next_publication, next_checkpoint; /* readings of the clock */
} scribe;

easgd_status scribe_create(run *r, error *err);

/* Waits for the disk. NULL is allowed. */
void scribe_free(scribe *pen);

/* The run as it stands, with the ledger's kept center as its model. `summary` may be NULL. */
archive *scribe_compose(run *r, const char *status, json_t *summary, error *err);

/* Takes the page and starts writing it, as the checkpoint or as the run file. `began` is the clock's reading
 * when work on it started: the next one is put off in proportion to the whole cost. */
void scribe_write(scribe *pen, archive *page, bool checkpoint, double began, error *err);

/* Whether the scribe is idle; a write that has failed shows in err. */
bool scribe_is_idle(scribe *pen, bool wait, error *err);

/* Publishes the running run, if that is due and the scribe is idle. */
void scribe_publish_if_due(scribe *pen, error *err);

/* Writes the run's last file and waits for it, unless an earlier output is worth more. */
void scribe_finish(run *r, json_t *summary, error *err);

/* Checks the checksum that ends a checkpoint. */
easgd_status checkpoint_verify(const char *path, error *err);

/* For the root attribute `command`. */
const char *command_name(const settings *s);
