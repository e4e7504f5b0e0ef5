/* The area under the ROC curve of any number of scored rows, in bounded memory. */
#pragma once

#include "comm/comm.h"

typedef struct ranking_tier {
    uint64_t key; /* rises with the score */
    int64_t rows[2];
} ranking_tier;

/* Starts zeroed. Exact up to half a million distinct scores; past that, the nearest ones count as ties. */
typedef struct ranking {
    ranking_tier *tiers;
    size_t count, capacity;
    unsigned dropped_bits;
} ranking;

easgd_status ranking_add(ranking *order, double score, bool positive, error *err);

/* Collective, and agrees on err. Adds the rows of the other ranks to those of rank 0. */
easgd_status ranking_gather(const comm *world, ranking *order, error *err);

/* The chance that a positive row outscores a negative one, a tie counting half. NaN without both kinds. */
double ranking_area(ranking *order);

void ranking_free(ranking *order);
