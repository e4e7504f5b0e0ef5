/* What an HDF5 file holds, for finding its features and labels. Call these between hdf5_enter and hdf5_leave.
 */
#pragma once

#include "formats/hdf5/array.h"

/* A dataset, a sparse matrix or a categorical column. */
typedef struct hdf5_item {
    char *name;
    int64_t rows, width;
    bool numeric, text, sparse, records;
    bool coordinates; /* a dimension scale, or the row names of AnnData: it marks places, and is no data */
    const char *obstacle;          /* why it cannot be read, or NULL */
    char filter[NUMBER_TEXT_SIZE]; /* one that it needs and this HDF5 lacks, or "" */
} hdf5_item;

/* Starts zeroed. */
typedef struct hdf5_contents {
    hdf5_item *items;
    size_t count, capacity;
} hdf5_contents;

easgd_status hdf5_list(hid_t file, const char *path, hdf5_contents *out, error *err);

bool hdf5_is_dimension_scale(hid_t file, const char *name, error *err);

bool hdf5_could_be_features(const hdf5_item *item);
bool hdf5_could_be_labels(const hdf5_item *item, int64_t rows);

/* A new string such as "/a (10 x 3), /b (10)", cut short if there are many. */
char *hdf5_contents_text(const hdf5_contents *contents, error *err);

void hdf5_contents_free(hdf5_contents *contents);
