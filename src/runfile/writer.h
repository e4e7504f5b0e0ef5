/* Rank 0's timed writing of the run file and the checkpoint. The disk is waited for on another thread. */
#pragma once

#include "base/thread.h"
#include "runfile/archive.h"
#include "runfile/output.h"
#include "runfile/paths.h"

typedef struct timed_writer {
    run_paths paths;
    output_file output;
    double checkpoint_every;                  /* in seconds; negative to go by the cost */
    bool shares_hdf5;                         /* with a caller, who knows nothing of our lock on it */
    bool checkpoint_is_sound;                 /* there is one of this run, fit to become the previous one */
    double next_publication, next_checkpoint; /* readings of the clock */

    /* The write under way. */
    thread writing;
    archive *content; /* until it has become the image */
    void *image;
    size_t image_size;
    bool is_checkpoint;
    bool failing; /* the last write failed for all its tries, so the next gets one */
    double building_seconds;
    error failure;
} timed_writer;

void timed_writer_start_timers(timed_writer *writer, size_t model_bytes);

/* Whether no write is under way; one that has failed shows in err. */
bool timed_writer_is_idle(timed_writer *writer, bool wait, error *err);

/* Takes the archive. False if it was dropped for a failure in err. */
bool timed_writer_write(timed_writer *writer, archive *content, bool checkpoint, double began, error *err);

void timed_writer_remove_checkpoints(timed_writer *writer);
