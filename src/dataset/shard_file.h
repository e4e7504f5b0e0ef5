/* Writing one shard. */
#pragma once

#include "dataset/shard_writer.h"

/* Writes the spec's rows from `first` up to `end` to a new file, and syncs it. This rank's rows run from
 * `run_first` up to `run_end`. */
easgd_status shard_file_write(const char *path, const shard_spec *spec, int64_t first, int64_t end,
                              int64_t run_first, int64_t run_end, error *err);

/* The size of a row in a shard, roughly. */
size_t shard_row_bytes(const shard_spec *spec);
