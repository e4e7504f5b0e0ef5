/* All rows of a dataset index in memory, held once by the ranks of a host. */
#pragma once

#include "comm/host_memory.h"
#include "dataset/index.h"

typedef struct resident_rows {
    host_memory memory;
    row_block block;
} resident_rows;

/* Collective over the ranks of a host, each of which reads a share. Agrees on err among them. Leaves room for
 * the spare rows after the block's. */
easgd_status resident_load(const comm *host, dataset_index *files, int64_t spare_rows, int64_t spare_entries,
                           resident_rows *out, error *err);
