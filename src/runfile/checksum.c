/* The checksum that ends a checkpoint or a run file. */
#include "runfile/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static const char MARK[] = "easgd CRC-32";
enum { CHECKSUM_BYTES = 4, MARK_BYTES = sizeof MARK - 1 };
static const unsigned long CRC_RESIDUE = 0x2144df1c; /* the CRC-32 of any bytes that end in their own */

static void encode(unsigned long crc, unsigned char out[CHECKSUM_BYTES])
{
    for (int i = 0; i < CHECKSUM_BYTES; i++)
        out[i] = (unsigned char)(crc >> (8 * i));
}

/* Of a whole file. False, with errno set, if it cannot be read. */
static bool compute(int descriptor, unsigned long *crc)
{
    unsigned char block[1 << 16];
    ssize_t size;
    *crc = 0;
    for (off_t done = 0; (size = pread(descriptor, block, sizeof block, done)) > 0; done += size)
        *crc = crc32_z(*crc, block, (size_t)size);
    return size == 0;
}

easgd_status checksum_append(void **bytes, size_t *size, bool marked, error *err)
{
    unsigned char *grown = realloc(*bytes, *size + MARK_BYTES + CHECKSUM_BYTES);
    if (!grown)
        return fail(err, EASGD_ERR_MEMORY, "out of memory for the checksum");
    *bytes = grown;
    memcpy(grown + *size, MARK, MARK_BYTES);
    *size += marked ? MARK_BYTES : 0;
    encode(crc32_z(0, grown, *size), grown + *size);
    *size += CHECKSUM_BYTES;
    return err->status;
}

easgd_status checksum_append_to_file(temporary_file *file, bool marked, error *err)
{
    unsigned char ending[CHECKSUM_BYTES];
    unsigned long crc;
    bool readable = compute(fileno(file->stream), &crc);
    encode(crc32_z(crc, (const unsigned char *)MARK, marked ? MARK_BYTES : 0), ending);
    if (!readable || fseek(file->stream, 0, SEEK_END) != 0 || (marked && fputs(MARK, file->stream) < 0) ||
        fwrite(ending, sizeof ending, 1, file->stream) != 1)
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", file->path, strerror(errno));
    return err->status;
}

easgd_status checksum_verify(const char *path, error *err)
{
    unsigned long crc;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(err, EASGD_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));
    bool readable = compute(fileno(stream), &crc);
    fclose(stream);
    if (!readable || crc != CRC_RESIDUE)
        fail(err, EASGD_ERR_INPUT,
             "cannot resume: the checkpoint %s is damaged (wrong checksum), and nothing else is left of the "
             "run; restore it, or remove it",
             path);
    return err->status;
}

easgd_status checksum_verify_if_marked(const char *path, error *err)
{
    char ending[MARK_BYTES];
    unsigned long crc;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) /* its reader says why */
        return err->status;
    off_t place = lseek(descriptor, -(MARK_BYTES + CHECKSUM_BYTES), SEEK_END);
    if (pread(descriptor, ending, MARK_BYTES, place) == MARK_BYTES && memcmp(ending, MARK, MARK_BYTES) == 0 &&
        compute(descriptor, &crc) && crc != CRC_RESIDUE)
        fail(err, EASGD_ERR_INPUT, "%s is damaged (wrong checksum); copy or write it again", path);
    close(descriptor);
    return err->status;
}
