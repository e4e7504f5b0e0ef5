/* The parts of a checkpoint: a file for each worker, CHECKPOINT.part-SET-WORKER, which ends in a checksum.
 * Every checkpoint has a new set, and names it in /state, so a part is never overwritten and never taken for
 * another checkpoint's. `checkpoint` is always the path of the latest one. */
#pragma once

#include "base/text.h"
#include "base/thread.h"
#include "comm/comm.h"
#include "runfile/sealed_archive.h"

typedef uint32_t part_set; /* 0 is none */

part_set part_set_new(void);
void part_set_store(part_set set, archive *checkpoint, error *err);
part_set part_set_of(archive *checkpoint); /* 0 for format 1, which has no parts */

const char *part_path(const char *checkpoint, part_set set, int worker, char out[PATH_MAX]);

/* NULL if it is missing or damaged. */
archive *part_open(const char *checkpoint, part_set set, int worker);

/* Adds the paths of the parts of all sets, and of their temporary files. */
void parts_list(const char *checkpoint, text_list *paths, error *err);

/* Collective. Whether this rank finds rank 0's folder at that path, and not another of the same name. */
bool parts_folder_is_shared(const comm *world, const char *checkpoint);

/* Waits for so many parts, until none has changed for `patience` seconds. Returns how many are lacking. */
int parts_await(const char *checkpoint, part_set set, int expected, double patience);

void parts_remove_others(const char *checkpoint, part_set kept, part_set also_kept);

/* Removes those that neither the checkpoint nor the previous one names; none if one of them is unreadable. */
void parts_remove_orphans(const char *checkpoint);

/* Writes one worker's parts in the background. Starts zeroed. */
typedef struct part_writer {
    thread writing;
    sealed_archive sealed;
    char path[PATH_MAX];
} part_writer;

/* Waits for the last part, and returns an empty one for that path. */
archive *part_writer_begin(part_writer *writer, const char *path, size_t model_bytes, error *err);

/* Takes the part, and drops it if err holds a failure. */
void part_writer_commit(part_writer *writer, archive *part, error *err);
