/* The /x of a table's shard, as a dataset of records. Call the last three between hdf5_enter and hdf5_leave.
 */
#pragma once

#include "formats/hdf5/writer.h"
#include "formats/source.h"

/* Whether the columns' names can be those of the members of one HDF5 type. */
bool hdf5_packed_can_name(const row_packing *plan, error *err);

/* Returns the dataset. */
hid_t hdf5_packed_create(hdf5_writer *out, const char *path, const row_packing *plan, size_t rows);
void hdf5_packed_write(hdf5_writer *out, hid_t dataset, size_t first, size_t rows, const void *records);

/* Makes it the rows of a source that has its stored schema. */
easgd_status hdf5_packed_open(hid_t file, const char *name, source *from, const reading *rules, error *err);
