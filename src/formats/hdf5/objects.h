/* The small things that readers ask of HDF5's objects. Call these between hdf5_enter and hdf5_leave. */
#pragma once

#include "base/text.h"
#include "formats/array.h"
#include "formats/hdf5/library.h"

/* Sets the array's packing from the attributes that netCDF's conventions name. */
easgd_status hdf5_read_packing(hid_t dataset, array *items, error *err);

/* What kind of MATLAB object it is, and what to save instead; NULL for anything else. */
const char *hdf5_matlab_obstacle(hid_t object, error *err);

/* Whether the type is compound, and no complex number. */
bool hdf5_is_records(hid_t type);

/* Adds PATH/MEMBER for each member, if a dataset of records is at the path. */
void hdf5_list_members(hid_t file, const char *path, text_list *out, error *err);

/* The end of the name, if that is a member of the dataset before it; or NULL. */
const char *hdf5_member_in(hid_t file, const char *name);

/* The attribute that marks the /x of a shard as packed. */
#define PACKED_DECIMALS "decimals"

/* Whether the name is that of such a dataset, or of a member of it. */
bool hdf5_is_packed(hid_t file, const char *name);

/* The name of a filter that the dataset needs and this HDF5 lacks, or NULL. */
const char *hdf5_missing_filter(hid_t dataset, char out[NUMBER_TEXT_SIZE]);

/* H5I_GROUP, H5I_DATASET, or H5I_BADID if nothing is at the path. */
H5I_type_t hdf5_object_type(hid_t file, const char *path);

/* The single string in a dataset or an attribute, as a new string; NULL if it holds anything else. */
char *hdf5_read_string(hid_t object, error *err);

/* The same for an attribute by name; NULL if it is absent. */
char *hdf5_string_attribute(hid_t object, const char *name, error *err);
