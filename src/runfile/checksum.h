/* A checkpoint is an HDF5 file followed by its CRC-32, low byte first; HDF5 ignores what follows a file. */
#pragma once

#include "base/error.h"

/* Grows the allocated bytes by their checksum. */
easgd_status checksum_append(void **bytes, size_t *size, error *err);

easgd_status checksum_verify(const char *path, error *err);
