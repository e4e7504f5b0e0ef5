/* Writes rows as HDF5 shards, which appear all together or not at all. */
#pragma once

#include "base/text.h"
#include "comm/comm.h"
#include "dataset/shards/shard_file.h"

/* The refusals of shards_write that concern its path, for a caller that has slow work to do first. */
easgd_status shards_check_output(const char *path, bool force, error *err);

/* Adds the shards that writing to the path would remove. */
void shards_list_replaced(const char *path, text_list *files, error *err);

/* Collective, and agrees on err. Sets spec->shards to the number written. */
easgd_status shards_write(const comm *world, shard_spec *spec, error *err);
