/* Which of an HDF5 file's datasets are the features and the labels. Call these between hdf5_enter and
 * hdf5_leave. Names come back as /DATASET or /DATASET/MEMBER. */
#pragma once

#include "formats/hdf5/contents.h"

typedef struct hdf5_opening {
    hid_t file;
    source *from;
    reading *rules;
    bool shard;             /* written by easgd, so that what training's files were like does not apply */
    hdf5_contents contents; /* listed only when it is needed */
} hdf5_opening;

/* Adds at least one name to an empty list, or fails. */
easgd_status hdf5_choose_features(hdf5_opening *state, text_list *out, error *err);

/* A new string. NULL if there are none, and then the source has advice. --target counts if `by_target`. */
char *hdf5_choose_labels(hdf5_opening *state, const text_list *features, bool by_target, error *err);

/* Tells of datasets with as many rows, where the user did not pick the features. `labels` may be NULL. */
void hdf5_tell_others(hdf5_opening *state, const char *features, const char *labels, error *err);
