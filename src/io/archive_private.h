/* What the writing and the reading half of an archive share. */
#pragma once

#include "io/archive.h"
#include "io/hdf5_library.h"

struct archive {
    hid_t file;
    char *path; /* NULL while it is being built */
};

/* UTF-8 text of any length, which h5py gives as str. The caller closes it. */
hid_t archive_text_type(void);
