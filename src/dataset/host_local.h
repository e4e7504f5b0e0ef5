/* A dataset of which each host has files of its own (--host-local). Its schema, its statistics, its number of
 * rows and its samples are those of all hosts together; its visits and its loaders give this host's rows. */
#pragma once

#include "comm/comm.h"

typedef struct dataset dataset;

/* False on one host, whatever the option says. */
bool dataset_is_host_local(const dataset *data);

/* The rows that this host can read: all, unless the dataset is host-local. */
int64_t dataset_own_rows(const dataset *data);

/* Their share of all rows; 0 unless the dataset is host-local. */
double dataset_host_share(const dataset *data);

/* The ranks that share a pass at start-up: `world` if the rows are host-local or streamed, else one alone. */
comm dataset_readers(const dataset *data, const comm *world);

/* Collective. Shares each host's rows out among those of its ranks that are in `present`. */
void dataset_regroup(const comm *present, dataset *data, error *err);

/* Whether visits in so many parts cover every row. Those that do not, fail. */
bool dataset_is_covered(const dataset *data, int64_t parts);

/* Collective, and agrees on err. Until it is dropped, dataset_sample gives a part of this sample, which has
 * up to `wanted` rows, from each host by its share. Neither does anything unless the dataset is host-local.
 */
easgd_status dataset_gather_sample(const comm *world, dataset *data, size_t wanted, error *err);
void dataset_drop_sample(dataset *data);
