/* Reading files at offsets, and unpacking those that can be read only from the start. */
#include "io/input_file.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/input_limits.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { UNPACK_BYTES = 1 << 18 };

static const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static easgd_status fail_scratch(int cause, error *err)
{
    return fail(err, EASGD_ERR_IO, "cannot use a scratch file in %s: %s; set TMPDIR to a folder with room",
                scratch_folder(), strerror(cause));
}

static int scratch_create(char path[PATH_MAX], error *err)
{
    snprintf(path, PATH_MAX, "%s/easgd-XXXXXX", scratch_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        fail_scratch(errno, err);
    return descriptor;
}

void *scratch_map(size_t size, bool on_disk, error *err)
{
    char path[PATH_MAX];
    int descriptor = on_disk ? scratch_create(path, err) : -1;
    if (descriptor >= 0) {
        unlink(path);
        int cause = posix_fallocate(descriptor, 0, (off_t)size);
        if (cause)
            fail_scratch(cause, err);
    }
    void *bytes = failed(err) ? MAP_FAILED
                              : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                     on_disk ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, descriptor, 0);
    if (descriptor >= 0)
        close(descriptor);
    if (bytes != MAP_FAILED) {
        madvise(bytes, size, MADV_HUGEPAGE);
        return bytes;
    }
    fail(err, EASGD_ERR_MEMORY, "out of memory: cannot hold %zu MiB", size >> 20);
    return NULL;
}

static easgd_status fail_reading(const input_file *file, error *err)
{
    return fail(err, errno == EIO ? EASGD_ERR_IO : EASGD_ERR_INPUT, "cannot read %s: %s", file->path,
                strerror(errno));
}

easgd_status input_file_read(input_file *file, int64_t offset, void *out, size_t size, error *err)
{
    if (!file->open && (file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_reading(file, err);
    file->open = true;
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->descriptor, (char *)out + done, size - done, file->base + offset + (off_t)done);
        if (got < 0 && errno != EINTR)
            return fail_reading(file, err);
        if (!got)
            return fail(err, EASGD_ERR_INPUT, "%s is truncated, or it changed while it was being read",
                        file->path);
        done += (size_t)MAX(got, 0);
    }
    return EASGD_OK;
}

void input_file_rest(input_file *file)
{
    if (file->open && !file->unpacked) {
        close(file->descriptor);
        file->open = false;
    }
}

static void inspect(input_file *file, error *err)
{
    struct stat facts;
    if (stat(file->path, &facts)) {
        fail_reading(file, err);
        return;
    }
    unsigned char magic[2] = {0};
    file->size = facts.st_size;
    if (S_ISREG(facts.st_mode) && file->size >= 2)
        input_file_read(file, 0, magic, sizeof magic, err);
    input_file_rest(file);
    file->unpacked = !S_ISREG(facts.st_mode) || (magic[0] == 0x1f && magic[1] == 0x8b);
}

static void write_all(int descriptor, const char *bytes, size_t size, error *err)
{
    while (size && !failed(err)) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            fail_scratch(errno, err);
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
}

/* Appends the file's plain bytes to the scratch file, and returns their number. */
static int64_t unpack(const input_file *file, int scratch, error *err)
{
    gzFile packed = gzopen(file->path, "rbe");
    if (!packed)
        return fail_reading(file, err), 0;
    gzbuffer(packed, UNPACK_BYTES / 2);
    char *bytes = allocate(UNPACK_BYTES, 1, err);
    int64_t size = 0, line_start = 0;
    bool text = true;
    for (int got; !failed(err) && (got = gzread(packed, bytes, UNPACK_BYTES)) > 0;) {
        text &= size || !memchr(bytes, 0, (size_t)got);
        size += got;
        if (!text || memchr(bytes, '\n', (size_t)got) || memchr(bytes, '\r', (size_t)got))
            line_start = size;
        if (size - line_start > MAX_LINE_BYTES)
            fail(err, EASGD_ERR_INPUT, "%s has a line longer than the limit of %d MiB", file->path,
                 MAX_LINE_BYTES >> 20);
        write_all(scratch, bytes, (size_t)got, err);
    }
    int code;
    gzerror(packed, &code);
    if (code == Z_ERRNO)
        fail_reading(file, err);
    else if (code != Z_OK)
        fail(err, EASGD_ERR_INPUT, "%s is a %s gzip file; fetch it again", file->path,
             code == Z_BUF_ERROR ? "truncated" : "damaged");
    gzclose(packed);
    free(bytes);
    return size;
}

/* Collective. A scratch file that `owner` makes and every rank opens, before its name is removed. */
static void share_scratch(const comm *host, int owner, spool *scratch, error *err)
{
    char path[PATH_MAX] = "";
    int descriptor = host->rank == owner ? scratch_create(path, err) : -1;
    comm_broadcast(host, owner, path, sizeof path);
    if (!comm_agree(host, err) && host->rank != owner && (descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        fail_scratch(errno, err);
    if (descriptor >= 0 &&
        reserve(&scratch->descriptors, &scratch->capacity, scratch->count + 1, sizeof(int), err))
        scratch->descriptors[scratch->count++] = descriptor;
    comm_agree(host, err);
    if (host->rank == owner && descriptor >= 0)
        unlink(path);
}

easgd_status input_files_prepare(const comm *host, input_file *files, size_t count, spool *scratch,
                                 error *err)
{
    int64_t *sizes = allocate(count, sizeof *sizes, err);
    size_t packed = 0, first = scratch->count;
    for (size_t i = 0; i < count && !failed(err); i++) {
        inspect(&files[i], err);
        packed += files[i].unpacked;
    }
    size_t owners = MIN(packed, (size_t)host->size);
    comm_agree(host, err);
    for (size_t owner = 0; owner < owners && !failed(err); owner++)
        share_scratch(host, (int)owner, scratch, err);
    if (owners && !failed(err)) {
        for (size_t i = 0, turn = 0; i < count && !failed(err); i++)
            if (files[i].unpacked && turn++ % owners == (size_t)host->rank)
                sizes[turn - 1] = unpack(&files[i], scratch->descriptors[first + (size_t)host->rank], err);
        comm_reduce(host, REDUCE_SUM, ELEMENT_I64, sizes, packed);
        comm_agree(host, err);
    }
    for (size_t i = 0, turn = 0; owners && i < count && !failed(err); i++) {
        if (!files[i].unpacked)
            continue;
        files[i].open = true;
        files[i].descriptor = scratch->descriptors[first + turn % owners];
        files[i].size = sizes[turn];
        files[i].base = turn < owners ? 0 : sizes[turn - owners];
        sizes[turn++] += files[i].base; /* now where the owner's next file starts */
    }
    free(sizes);
    return err->status;
}

void spool_free(spool *scratch)
{
    for (size_t i = 0; i < scratch->count; i++)
        close(scratch->descriptors[i]);
    free(scratch->descriptors);
    *scratch = (spool){0};
}
