/* Which of an HDF5 file's datasets are the features, the labels and the weights. Call these between
 * hdf5_enter and hdf5_leave. Names come back as /DATASET or /DATASET/MEMBER. */
#pragma once

#include "formats/hdf5/contents.h"

typedef struct hdf5_opening {
    hid_t file;
    source *from;
    reading *rules;
    bool shard;             /* written by easgd, so that what training's files were like does not apply */
    schema stored;          /* of an imported shard */
    hdf5_contents contents; /* listed only when it is needed */
} hdf5_opening;

/* Adds at least one name to an empty list, or fails. */
easgd_status hdf5_choose_features(hdf5_opening *state, text_list *out, error *err);

/* Adds to an empty list. If there are none, the source has advice. --target counts if `by_target`. */
easgd_status hdf5_choose_labels(hdf5_opening *state, const text_list *features, bool by_target,
                                text_list *out, error *err);

/* A new string, or NULL if no dataset holds them. */
char *hdf5_choose_weights(hdf5_opening *state, const text_list *features, error *err);

/* Tells of datasets with as many rows that the source does not use, where the user did not pick the features.
 */
void hdf5_tell_others(hdf5_opening *state, const char *features, error *err);
