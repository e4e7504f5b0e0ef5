/* The bytes of an input, at any offset. A gzipped file, a pipe or text in another encoding is first unpacked
 * into a scratch file. */
#pragma once

#include "comm/comm.h"

typedef struct input_file {
    char *path;
    int64_t size;
    uint64_t version; /* a hash of its inode, size and time of change; 0 if it is not watched */
    bool recoded;     /* from another encoding to UTF-8, as it is unpacked */
    bool unpacked;    /* its bytes are at `base` in a spool's file, which `descriptor` borrows */
    int64_t base;
    bool open;
    int descriptor;
} input_file;

/* Scratch files that have no name, so that they vanish with the process. Starts zeroed. */
typedef struct spool {
    int *descriptors;
    size_t count, capacity;
    bool has_own; /* the last is this process's alone, and may grow */
} spool;

/* Collective over the ranks of a host, which share the unpacking and its result; agrees on err. Each file has
 * its path set and is otherwise zeroed. `encoding` is that of text, by its name for iconv; NULL for UTF-8. */
easgd_status input_files_prepare(const comm *host, input_file *files, size_t count, const char *encoding,
                                 spool *scratch, error *err);

/* Not collective. Inflates the raw deflate stream that is all of `packed` into a scratch file, which `out`
 * then reads. It must come to `size` bytes with that CRC-32. */
easgd_status input_file_inflate(input_file *packed, int64_t size, uint32_t crc, spool *scratch,
                                input_file *out, error *err);

/* Reads all `size` bytes, opening the file if need be. */
easgd_status input_file_read(input_file *file, int64_t offset, void *out, size_t size, error *err);

/* That of the file now at the path, or 0 if there is none. */
uint64_t input_file_version(const char *path);

/* Fails if the file was written or replaced since it was prepared. Call it after reading. */
easgd_status input_file_check_unchanged(const input_file *file, error *err);

/* Closes the file until it is next read. */
void input_file_rest(input_file *file);

void spool_free(spool *scratch);

/* Zeroed memory, to be released with munmap. With `on_disk` a scratch file backs it. NULL on failure. */
void *scratch_map(size_t size, bool on_disk, error *err);
