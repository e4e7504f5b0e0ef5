/* Gathering statistics: each rank adds some of the rows, and then the ranks join their sums. */
#pragma once

#include "comm/comm.h"
#include "data/schema.h"
#include "data/statistics.h"

typedef struct measurement measurement;

/* `origin` holds one row, the same on every rank. Sums are taken around it, so that a large mean costs no
 * digits. Without `by_feature`, the statistics of sparse rows have a width of zero. NULL, with err set, when
 * memory is short. */
measurement *measure_start(const schema *data_schema, const batch *origin, bool by_feature, error *err);

/* A batch_visitor. */
easgd_status measure_rows(void *self, const batch *rows, int64_t first, error *err);

/* Collective, and agrees on err. Releases the measurement, which may be NULL after a failure. */
easgd_status measure_finish(const comm *world, measurement *sums, statistics *out, error *err);

void statistics_free(statistics *facts);
