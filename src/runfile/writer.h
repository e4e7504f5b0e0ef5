/* Rank 0's timed writing of the run file and the checkpoint. The disk is waited for on another thread. */
#pragma once

#include "runfile/output.h"
#include "runfile/parts.h"
#include "runfile/paths.h"

/* What the workers write for one checkpoint. */
typedef struct expected_parts {
    part_set set; /* 0 for a file that has none */
    int count;
} expected_parts;

typedef struct timed_writer {
    run_paths paths;
    output_file output;
    const logger *logs;
    size_t model_bytes;
    double checkpoint_every;                  /* in seconds; negative to go by the cost */
    bool shares_hdf5;                         /* with a caller, who knows nothing of our lock on it */
    bool checkpoint_is_sound;                 /* there is one of this run, fit to become the previous one */
    double next_publication, next_checkpoint; /* readings of the clock */
    part_set sound_parts;                     /* of the last sound checkpoint */
    expected_parts upcoming;                  /* of the checkpoint that is being composed */

    /* The write under way. */
    thread writing;
    archive *content; /* until it is sealed */
    sealed_archive sealed;
    expected_parts parts;
    int lacking_parts;
    bool is_checkpoint;
    bool failing; /* the last write failed for all its tries, so the next gets one */
    double building_seconds;
    error failure;
} timed_writer;

void timed_writer_start_timers(timed_writer *writer, size_t model_bytes);

/* Whether no write is under way; one that has failed shows in err. */
bool timed_writer_is_idle(timed_writer *writer, bool wait, error *err);

/* An empty archive for the next write: the checkpoint if parts are upcoming, or else the run file. */
archive *timed_writer_create(timed_writer *writer, error *err);

/* Takes the archive. False if it was dropped for a failure in err. */
bool timed_writer_write(timed_writer *writer, archive *content, bool checkpoint, double began, error *err);

void timed_writer_remove_checkpoints(timed_writer *writer);
