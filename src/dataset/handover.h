/* With files on each host, rank 0's may have rows and no worker, or workers and no rows. It then gives all
 * its rows to the next host, or takes half of that host's. */
#pragma once

#include "dataset/dataset_parts.h"

typedef struct handover {
    int giver, taker; /* the first ranks of the two hosts */
    int64_t rows;     /* the giver's last; 0 if none need to move */
    int64_t entries;  /* at least as many as those rows have */
} handover;

/* Collective, and agrees on err. Refuses if the rows of the two hosts do not fit in `memory` bytes. */
handover handover_plan(const comm *world, const row_store *store, size_t memory, error *err);

/* Collective, and agrees on err. Loads the rows of each host for which `resident` is set, and moves the
 * planned ones. The two hosts' indexes then count the rows that they hold. */
easgd_status handover_load(const comm *world, const comm *host, const handover *plan, bool resident,
                           row_store *store, error *err);
