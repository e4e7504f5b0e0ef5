/* What the writing and the reading half of an archive share. */
#pragma once

#include "io/archive.h"
#include "io/hdf5_library.h"

struct archive {
    hid_t file;
    char *path; /* NULL while it is being built */
};
