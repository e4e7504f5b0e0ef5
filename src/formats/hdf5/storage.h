/* Values that a dataset promises and does not have, for which HDF5 reads zeros without a word. Call these
 * between hdf5_enter and hdf5_leave. */
#pragma once

#include "base/logger.h"
#include "formats/hdf5/objects.h"

/* Refuses a dataset whose values are in other files that lack them, and notes in the measured array what was
 * never written. */
easgd_status hdf5_check_storage(hid_t dataset, array *items, error *err);

/* Refuses rows that were never written, with their labels; tells of other holes. `labels` may be absent. */
easgd_status hdf5_check_written(array *features, size_t count, array *labels, const logger *logs, error *err);

/* How many files one virtual dataset may hold open. HDF5 takes a source that it cannot open for zeros. */
size_t hdf5_open_source_limit(void);
