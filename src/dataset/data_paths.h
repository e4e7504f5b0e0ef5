/* From the paths that a user gave to the files that hold the data. */
#pragma once

#include "base/text.h"

/* Adds each file, and the files in each folder in the natural order of their names. */
easgd_status data_paths_expand(const text_list *paths, text_list *files, error *err);

/* The existing file that by its name holds this one's labels, as a new string, or NULL:
 * train-labels-idx1-ubyte for train-images-idx3-ubyte, and y_test.npy for x_test.npy. */
char *data_paths_label_twin(const char *path, error *err);

/* Whether it ends in .h5 or .hdf5. */
bool is_hdf5_name(const char *name);
