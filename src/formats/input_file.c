/* Reading files at offsets, and unpacking those that can be read only from the start. */
#include "formats/input_file.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/input_limits.h"
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

enum { UNPACK_BYTES = 1 << 18, LONGEST_CHARACTER = 16 };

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

static bool is_gzip(const unsigned char *start) { return start[0] == 0x1f && start[1] == 0x8b; }

static uint64_t version_of(const struct stat *facts)
{
    const int64_t marks[] = {(int64_t)facts->st_ino, facts->st_size, facts->st_mtim.tv_sec,
                             facts->st_mtim.tv_nsec};
    return XXH3_64bits(marks, sizeof marks) | 1;
}

uint64_t input_file_version(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? version_of(&facts) : 0;
}

easgd_status input_file_check_unchanged(const input_file *file, error *err)
{
    /* An open file stays readable while its name is gone. */
    uint64_t now = file->version ? input_file_version(file->path) : 0;
    if (now && now != file->version)
        fail(err, EASGD_ERR_INPUT, "%s changed while it was being read", file->path);
    return err->status;
}

static void inspect(input_file *file, const char *encoding, error *err)
{
    struct stat facts;
    if (stat(file->path, &facts)) {
        fail_reading(file, err);
        return;
    }
    unsigned char magic[4] = {0};
    file->size = facts.st_size;
    if (S_ISREG(facts.st_mode) && file->size >= (int64_t)sizeof magic)
        input_file_read(file, 0, magic, sizeof magic, err);
    input_file_rest(file);
    file->recoded = encoding && memcmp(magic, "\x89HDF", 4) != 0 && memcmp(magic, "\x93NUM", 4) != 0 &&
                    memcmp(magic, "PK\3\4", 4) != 0;
    file->unpacked = !S_ISREG(facts.st_mode) || is_gzip(magic) || file->recoded;
    file->version = file->unpacked ? 0 : version_of(&facts);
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

/* The plain bytes of one file, on their way to a scratch file. */
typedef struct unpacking {
    const input_file *file;
    int scratch;
    int64_t size, line_start;
    bool binary;
    z_stream stream;
    bool ended; /* the last member of the gzip file was whole */
    unsigned char packed[UNPACK_BYTES], plain[UNPACK_BYTES];

    const char *encoding; /* NULL if the bytes are kept as they are */
    iconv_t converter;
    int64_t converted; /* bytes of the input */
    size_t pending;    /* bytes of a character that the last block cut, at the start of `foreign` */
    char foreign[UNPACK_BYTES + LONGEST_CHARACTER], utf8[UNPACK_BYTES];
} unpacking;

/* A small gzip file can hold an endless line, which is refused here before it fills the disk. */
static void keep(unpacking *job, const unsigned char *bytes, size_t size, error *err)
{
    job->binary |= !job->size && memchr(bytes, 0, size);
    job->size += (int64_t)size;
    if (job->binary || memchr(bytes, '\n', size) || memchr(bytes, '\r', size))
        job->line_start = job->size;
    if (job->size - job->line_start > MAX_LINE_BYTES)
        fail(err, EASGD_ERR_INPUT, "%s has a line longer than the limit of %d MiB", job->file->path,
             MAX_LINE_BYTES >> 20);
    write_all(job->scratch, (const char *)bytes, size, err);
}

static void fail_encoding(const unpacking *job, error *err)
{
    fail(err, EASGD_ERR_INPUT, "%s is not %s at byte %lld; correct --encoding", job->file->path,
         job->encoding, (long long)job->converted);
}

static void recode_and_keep(unpacking *job, const unsigned char *bytes, size_t size, error *err)
{
    if (!job->encoding) {
        keep(job, bytes, size, err);
        return;
    }
    char *from = job->foreign;
    memcpy(from + job->pending, bytes, size);
    size += job->pending;
    for (int cause = E2BIG; cause == E2BIG && !failed(err);) {
        char *to = job->utf8;
        size_t room = sizeof job->utf8, before = size;
        cause = iconv(job->converter, &from, &size, &to, &room) == (size_t)-1 ? errno : 0;
        job->converted += (int64_t)(before - size);
        keep(job, (const unsigned char *)job->utf8, sizeof job->utf8 - room, err);
        if (cause == EILSEQ || (cause == EINVAL && size > LONGEST_CHARACTER))
            fail_encoding(job, err);
    }
    memmove(job->foreign, from, job->pending = size);
}

/* A gzip file may have several members, and zeros after the last. gzread would hide some truncations. */
static void inflate_block(unpacking *job, size_t size, error *err)
{
    z_stream *stream = &job->stream;
    stream->next_in = job->packed;
    stream->avail_in = (unsigned)size;
    while (!failed(err) && (stream->avail_in || (!job->ended && !stream->avail_out))) {
        if (job->ended && !*stream->next_in) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        stream->next_out = job->plain;
        stream->avail_out = sizeof job->plain;
        int code = inflate(stream, Z_NO_FLUSH);
        job->ended = code == Z_STREAM_END;
        if (job->ended)
            inflateReset(stream);
        else if (code != Z_OK && code != Z_BUF_ERROR)
            fail(err, EASGD_ERR_INPUT, "%s is a damaged gzip file; fetch it again", job->file->path);
        recode_and_keep(job, job->plain, sizeof job->plain - stream->avail_out, err);
    }
}

static void unpack_stream(unpacking *job, FILE *packed, error *err)
{
    enum { GZIP_ONLY = 16 };
    size_t size = fread(job->packed, 1, sizeof job->packed, packed);
    bool gzip = is_gzip(job->packed);
    if (gzip && inflateInit2(&job->stream, MAX_WBITS + GZIP_ONLY) != Z_OK)
        fail(err, EASGD_ERR_MEMORY, "out of memory while unpacking %s", job->file->path);
    for (; size && !failed(err); size = fread(job->packed, 1, sizeof job->packed, packed))
        if (gzip)
            inflate_block(job, size, err);
        else
            recode_and_keep(job, job->packed, size, err);
    if (ferror(packed))
        fail_reading(job->file, err);
    if (gzip && !job->ended)
        fail(err, EASGD_ERR_INPUT, "%s is a truncated gzip file; fetch it again", job->file->path);
    inflateEnd(&job->stream);
}

static void recode_stream(unpacking *job, FILE *packed, error *err)
{
    job->converter = iconv_open("UTF-8", job->encoding);
    if ((intptr_t)job->converter == -1) {
        fail(err, EASGD_ERR_INPUT, "unknown --encoding '%.60s'; 'iconv --list' gives the names",
             job->encoding);
        return;
    }
    unpack_stream(job, packed, err);
    if (job->pending)
        fail_encoding(job, err);
    /* Some encodings hold back a letter, in case an accent follows. */
    char *to = job->utf8;
    iconv(job->converter, NULL, NULL, &to, &(size_t){sizeof job->utf8});
    keep(job, (const unsigned char *)job->utf8, (size_t)(to - job->utf8), err);
    iconv_close(job->converter);
}

/* Appends the file's plain bytes to the scratch file, and returns their number. */
static int64_t unpack(const input_file *file, const char *encoding, int scratch, error *err)
{
    FILE *packed = fopen(file->path, "rbe");
    if (!packed)
        return fail_reading(file, err), 0;
    unpacking *job = allocate(1, sizeof *job, err);
    if (job) {
        job->file = file;
        job->scratch = scratch;
        job->encoding = file->recoded ? encoding : NULL;
        (job->encoding ? recode_stream : unpack_stream)(job, packed, err);
    }
    int64_t size = job ? job->size : 0;
    fclose(packed);
    free(job);
    return size;
}

/* -1 on failure. */
static int own_scratch(spool *scratch, error *err)
{
    char path[PATH_MAX];
    if (!scratch->has_own &&
        reserve(&scratch->descriptors, &scratch->capacity, scratch->count + 1, sizeof(int), err)) {
        int descriptor = scratch_create(path, err);
        if (descriptor < 0)
            return -1;
        unlink(path);
        scratch->descriptors[scratch->count++] = descriptor;
        scratch->has_own = true;
    }
    return scratch->has_own ? scratch->descriptors[scratch->count - 1] : -1;
}

easgd_status input_file_inflate(input_file *packed, int64_t size, uint32_t crc, spool *scratch,
                                input_file *out, error *err)
{
    int descriptor = own_scratch(scratch, err), code = Z_OK;
    unsigned char *in = descriptor < 0 ? NULL : allocate(2, UNPACK_BYTES, err);
    z_stream stream = {0};
    if (!in || inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        free(in);
        return fail(err, EASGD_ERR_MEMORY, "out of memory while unpacking %s", packed->path);
    }
    input_file plain = {.path = packed->path,
                        .unpacked = true,
                        .base = lseek(descriptor, 0, SEEK_END),
                        .open = true,
                        .descriptor = descriptor};
    uLong found = 0;
    for (int64_t taken = 0; code == Z_OK && plain.size <= size && !failed(err);) {
        if (!stream.avail_in) {
            stream.next_in = in;
            stream.avail_in = (unsigned)MIN(packed->size - taken, UNPACK_BYTES);
            input_file_read(packed, taken, in, stream.avail_in, err);
            taken += stream.avail_in;
        }
        stream.next_out = in + UNPACK_BYTES;
        stream.avail_out = UNPACK_BYTES;
        code = inflate(&stream, Z_NO_FLUSH);
        unsigned made = UNPACK_BYTES - stream.avail_out;
        found = crc32(found, in + UNPACK_BYTES, made);
        write_all(descriptor, (const char *)in + UNPACK_BYTES, made, err);
        plain.size += made;
    }
    if (code != Z_STREAM_END || plain.size != size || found != crc)
        fail(err, EASGD_ERR_INPUT, "%s is damaged; fetch or write it again", packed->path);
    inflateEnd(&stream);
    free(in);
    input_file_rest(packed);
    *out = plain;
    return err->status;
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
    scratch->has_own = false;
    comm_agree(host, err);
    if (host->rank == owner && descriptor >= 0)
        unlink(path);
}

easgd_status input_files_prepare(const comm *host, input_file *files, size_t count, const char *encoding,
                                 spool *scratch, error *err)
{
    int64_t *sizes = allocate(count, sizeof *sizes, err);
    size_t packed = 0, first = scratch->count;
    for (size_t i = 0; i < count && !failed(err); i++) {
        inspect(&files[i], encoding, err);
        packed += files[i].unpacked;
    }
    size_t owners = MIN(packed, (size_t)host->size);
    comm_agree(host, err);
    for (size_t owner = 0; owner < owners && !failed(err); owner++)
        share_scratch(host, (int)owner, scratch, err);
    if (owners && !failed(err)) {
        for (size_t i = 0, turn = 0; i < count && !failed(err); i++)
            if (files[i].unpacked && turn++ % owners == (size_t)host->rank)
                sizes[turn - 1] =
                    unpack(&files[i], encoding, scratch->descriptors[first + (size_t)host->rank], err);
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
