/* The checksum that ends a checkpoint. */
#include "runfile/checksum.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { CHECKSUM_BYTES = 4 };
static const unsigned long CRC_RESIDUE = 0x2144df1c; /* the CRC-32 of any bytes that end in their own */

easgd_status checksum_append(void **bytes, size_t *size, error *err)
{
    unsigned char *grown = realloc(*bytes, *size + CHECKSUM_BYTES);
    if (!grown)
        return fail(err, EASGD_ERR_MEMORY, "out of memory for the checkpoint");
    *bytes = grown;
    unsigned long crc = crc32_z(0, grown, *size);
    for (int i = 0; i < CHECKSUM_BYTES; i++)
        grown[(*size)++] = (unsigned char)(crc >> (8 * i));
    return err->status;
}

easgd_status checksum_verify(const char *path, error *err)
{
    unsigned char block[1 << 16];
    unsigned long crc = 0;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(err, EASGD_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));
    for (size_t size; (size = fread(block, 1, sizeof block, stream)) > 0;)
        crc = crc32_z(crc, block, size);
    fclose(stream);
    if (crc != CRC_RESIDUE)
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: the checkpoint %s is damaged (wrong checksum), and nothing else is left of the "
             "run; restore it, or remove it",
             path);
    return err->status;
}
