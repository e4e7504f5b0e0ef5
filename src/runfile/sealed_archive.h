/* An archive that HDF5 is done with, on its way to its path. Any thread may commit it. */
#pragma once

#include "base/file.h"
#include "runfile/archive.h"

typedef struct sealed_archive {
    void *image; /* of one that was built in memory */
    size_t size;
    temporary_file on_disk; /* of one that was not */
} sealed_archive;

/* Closes the archive. Commit the result after a failure too. */
sealed_archive archive_seal(archive *file, error *err);

/* Replaces the path, unless err holds a failure, and leaves the archive zeroed. The file ends in a checksum,
 * which is marked unless it is a `checkpoint` or a part. With `retry`, a write that fails is tried again for
 * some seconds. */
easgd_status sealed_archive_commit(sealed_archive *sealed, const char *path, bool checkpoint, bool retry,
                                   error *err);
