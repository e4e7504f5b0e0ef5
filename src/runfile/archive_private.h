/* What the writing and the reading half of an archive share. */
#pragma once

#include "formats/hdf5/library.h"
#include "runfile/sealed_archive.h"

struct archive {
    hid_t file;
    char *path;             /* NULL while it is being built */
    temporary_file on_disk; /* zeroed unless it is being built there */
};
