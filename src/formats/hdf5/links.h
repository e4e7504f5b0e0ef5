/* The other files that an HDF5 file draws on. */
#pragma once

#include "base/text.h"

/* Adds the existing files behind its external links, virtual datasets and external storage, and behind
 * theirs. Adds nothing for a file that is not HDF5. */
void hdf5_add_linked_files(const char *path, text_list *files, error *err);
