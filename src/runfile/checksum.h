/* A checkpoint or a part is an HDF5 file and then its CRC-32, low byte first, which HDF5 ignores. A run file
 * has a mark before it, since it may have none: HDF5 cuts both off when a user edits the file. */
#pragma once

#include "base/file.h"

/* Grows the allocated bytes by their checksum. */
easgd_status checksum_append(void **bytes, size_t *size, bool marked, error *err);

/* The same for a file that has been written. */
easgd_status checksum_append_to_file(temporary_file *file, bool marked, error *err);

easgd_status checksum_verify(const char *path, error *err);

/* Refuses a file that has the mark and another checksum. Damage can crash HDF5, or change a model in silence.
 */
easgd_status checksum_verify_if_marked(const char *path, error *err);
