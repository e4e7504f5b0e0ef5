/* A checkpoint or a part is an HDF5 file and then its CRC-32, low byte first, which HDF5 ignores. */
#pragma once

#include "base/file.h"

/* Grows the allocated bytes by their checksum. */
easgd_status checksum_append(void **bytes, size_t *size, error *err);

/* The same for a file that has been written. */
easgd_status checksum_append_to_file(temporary_file *file, error *err);

easgd_status checksum_verify(const char *path, error *err);
