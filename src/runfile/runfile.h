/* The file at the option `out`, for every command that keeps one: its lock, what was saved there, its timed
 * writes and its checkpoints. */
#pragma once

#include "base/logger.h"

#include "comm/comm.h"
#include "options/settings.h"
#include "runfile/archive.h"
#include "runfile/output.h"
#include "runfile/parts.h"
#include "runfile/saved.h"

typedef struct runfile runfile;

/* Collective; call it before reading any data. With `resume`, the settings inherit the saved run's. */
easgd_status runfile_open(const comm *world, settings *s, const logger *logs, runfile **out, error *err);

/* Puts back an earlier output that nothing better has replaced. NULL is allowed. */
void runfile_close(runfile *file);

/* These take NULL, and are the same on every rank. */
saved_kind runfile_saved_kind(const runfile *file);
bool runfile_was_finished(const runfile *file);
bool runfile_was_extended(const runfile *file); /* it was finished, and is now given more length */
bool runfile_given(const runfile *file, const char *option); /* now or to the resumed run */

/* On rank 0, until runfile_begin. */
archive *runfile_saved(const runfile *file);
json_t *runfile_saved_settings(const runfile *file); /* as inherited; borrowed */

/* On rank 0. Refuses a saved run whose identity differs in any member of this one. */
easgd_status runfile_check_identity(const runfile *file, json_t *identity, size_t parameters, error *err);

/* Collective. The stored summary of a finished run that has nothing to do; NULL, with err set, if the user
 * now gives other settings than it had. */
json_t *runfile_saved_summary(runfile *file, error *err);

/* On every rank, before the first step: says where the run starts, starts the timers, and drops the saved
 * run. model_bytes is for the first guess at a write's cost, or 0 to wait the usual gap. */
void runfile_begin(runfile *file, int64_t steps, double fraction, size_t model_bytes);

/* On any rank, for the parts of checkpoints. A rank that does not see the output's folder has none. */
bool runfile_sees_folder(const runfile *file);
archive *runfile_begin_part(runfile *file, part_set set, int worker, error *err);
void runfile_write_part(runfile *file, archive *part, error *err); /* takes it; writes on another thread */
archive *runfile_open_part(const runfile *file, part_set set, int worker); /* NULL if missing or damaged */

/* The rest is for rank 0. */

/* The next archive to be composed and written is a checkpoint, which is committed after so many parts. */
void runfile_begin_checkpoint(runfile *file, part_set set, int parts);

/* What guards the earlier output. Use it only while no write is under way. */
output_file *runfile_output(runfile *file);

/* A new archive with the root attributes (status, command, versions, kernels, and those of `root`),
 * /settings, and /summary if there is one. With `resume`, /resume has its members, `given` and
 * `checkpointed`. Takes over root and resume. */
archive *runfile_compose(runfile *file, const char *status, json_t *root, json_t *options, json_t *resume,
                         json_t *summary, error *err);

/* Whether no write is under way and one is due. A write that has failed shows in err. */
bool runfile_publication_due(runfile *file, error *err);
bool runfile_checkpoint_due(runfile *file, error *err);

/* Takes the archive and writes it on another thread, unless err holds a failure. `began` is the clock's
 * reading when work on it started: the next write is put off in proportion to the whole cost. */
void runfile_write(runfile *file, archive *content, bool checkpoint, double began, error *err);
void runfile_wait(runfile *file, error *err);

/* Takes the archive, writes it and waits, unless an earlier output is worth more. A complete run loses its
 * checkpoints. A failure already in err is the job's and does not hold the write back, so pass NULL for an
 * archive that could not be completed. */
void runfile_finish(runfile *file, archive *content, job_result worth, error *err);
