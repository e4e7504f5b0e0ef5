/* Choosing what --resume goes on from. On rank 0. */
#pragma once

#include "engine/run_files.h"

/* Opens the best of the checkpoint, the one before it and the run file as files->saved, and sets files->kind
 * and files->origin. */
easgd_status saved_run_find(run_files *files, const settings *s, error *err);
