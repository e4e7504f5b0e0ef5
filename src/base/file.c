/* Atomic file replacement and claims. */
#include "base/file.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The ranks of a killed job outlive their launcher by about a second. */
static const double CLAIM_PATIENCE_SECONDS = 2.5;

static const double WRITE_PATIENCE_SECONDS = 10, WRITE_RETRY_GAP = 0.25;

enum { MOST_LINKS = 40 }; /* as in Linux */

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

static const char *folder_of(const char *path, char buffer[PATH_MAX])
{
    snprintf(buffer, PATH_MAX, "%s", path);
    return dirname(buffer);
}

const char *file_resolve(const char *path, char out[PATH_MAX])
{
    char link[PATH_MAX];
    snprintf(out, PATH_MAX, "%s", path);
    ssize_t length;
    for (int hops = 0; hops < MOST_LINKS && (length = readlink(out, link, sizeof link - 1)) > 0; hops++) {
        link[length] = '\0';
        const char *slash = strrchr(out, '/');
        size_t folder = link[0] == '/' || !slash ? 0 : (size_t)(slash + 1 - out);
        if (folder + (size_t)length >= PATH_MAX)
            break;
        memcpy(out + folder, link, (size_t)length + 1);
    }
    return out;
}

void file_keep_as(const char *path, const char *other)
{
    if (!file_exists(path))
        return;
    unlink(other);
    if (link(path, other) != 0) /* not every file system has hard links */
        rename(path, other);
}

static easgd_status fail_to_write(const char *path, error *err)
{
    return fail(err, EASGD_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}

easgd_status file_check_output(const char *path, bool force, error *err)
{
    char buffer[PATH_MAX], target[PATH_MAX];
    struct stat found;
    bool exists = stat(path, &found) == 0;
    if (exists ? !S_ISREG(found.st_mode) : text_ends_with(path, "/"))
        return fail(err, EASGD_ERR_INPUT, "cannot write %s: it is not a regular file; name one with --out",
                    path);
    if (exists && !force)
        return fail(err, EASGD_ERR_INPUT, "%s exists; name another --out, or overwrite it with --force",
                    path);
    if ((!exists && errno != ENOENT) ||
        access(folder_of(file_resolve(path, target), buffer), W_OK | X_OK) != 0)
        return fail(err, EASGD_ERR_INPUT, "cannot write %s: %s", path, strerror(errno));
    return EASGD_OK;
}

/* Opens and locks a file, or returns -1; errno is then EWOULDBLOCK if another process holds it. Where the
 * file system has no locks, the file is returned unlocked. */
static int open_locked(const char *path)
{
    for (;;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0)
            return -1;
        if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(descriptor);
            errno = EWOULDBLOCK;
            return -1;
        }
        /* The last holder may have removed or renamed the file between our open and our lock. */
        struct stat opened, named;
        if (fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino)
            return descriptor;
        close(descriptor);
    }
}

easgd_status draft_open(draft *out, const char *path, error *err)
{
    *out = (draft){0};
    if (file_check_output(path, true, err) != EASGD_OK)
        return err->status;
    char target[PATH_MAX]; /* a link is followed, not replaced */
    out->path = text_format(err, "%s", file_resolve(path, target));
    out->draft_path = out->path ? text_format(err, "%s.partial", out->path) : NULL;
    int descriptor = out->draft_path ? open_locked(out->draft_path) : -1;
    if (descriptor >= 0 && ftruncate(descriptor, 0) == 0)
        out->stream = fdopen(descriptor, "w");
    if (out->stream)
        return EASGD_OK;
    if (errno == EWOULDBLOCK)
        fail(err, EASGD_ERR_INPUT, "another job is writing %s", path);
    fail_to_write(path, err);
    if (descriptor >= 0)
        close(descriptor);
    return draft_close(out, err);
}

/* Makes a rename survive a power cut. Some file systems cannot, which does no harm. */
static void sync_folder(const char *path)
{
    char buffer[PATH_MAX];
    int descriptor = open(folder_of(path, buffer), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

easgd_status draft_close(draft *file, error *err)
{
    if (file->stream) {
        struct stat old;
        if (stat(file->path, &old) == 0)
            fchmod(fileno(file->stream), old.st_mode & 0777);
        /* HDF5's readers take a shared lock as soon as the file has its name. This still keeps writers out.
         */
        flock(fileno(file->stream), LOCK_SH | LOCK_NB);
        if (!failed(err) && (fflush(file->stream) != 0 || ferror(file->stream) ||
                             fsync(fileno(file->stream)) != 0 || rename(file->draft_path, file->path) != 0))
            fail_to_write(file->path, err);
        if (failed(err))
            unlink(file->draft_path);
        else
            sync_folder(file->path);
        fclose(file->stream);
    }
    free(file->path);
    free(file->draft_path);
    *file = (draft){0};
    return err->status;
}

easgd_status file_replace_once(const char *path, const void *bytes, size_t size, error *err)
{
    draft file;
    if (draft_open(&file, path, err) == EASGD_OK && fwrite(bytes, 1, size, file.stream) != size)
        fail_to_write(path, err);
    return draft_close(&file, err);
}

easgd_status file_replace(const char *path, const void *bytes, size_t size, error *err)
{
    if (failed(err))
        return err->status;
    struct rlimit limit;
    bool can_fit = getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
    for (double began = clock_seconds(); can_fit && clock_seconds() - began < WRITE_PATIENCE_SECONDS;) {
        if (file_replace_once(path, bytes, size, &(error){0}) == EASGD_OK)
            return EASGD_OK;
        clock_sleep(WRITE_RETRY_GAP);
    }
    return file_replace_once(path, bytes, size, err);
}

void file_remove(const char *path)
{
    char draft_path[PATH_MAX];
    snprintf(draft_path, sizeof draft_path, "%s.partial", path);
    unlink(draft_path);
    unlink(path);
}

static void fail_for_holder(const char *path, const char *lock_path, error *err)
{
    char holder[HOST_NAME_MAX + 32] = "";
    FILE *stream = fopen(lock_path, "re");
    bool named = stream && fgets(holder, sizeof holder, stream);
    if (stream)
        fclose(stream);
    fail(err, EASGD_ERR_INPUT, "another job (%s) is writing %s; wait for it, or name another --out",
         named ? holder : "just starting", path);
}

easgd_status claim_take(claim *out, const char *path, error *err)
{
    *out = (claim){0};
    char target[PATH_MAX], *lock_path = text_format(err, "%s.lock", file_resolve(path, target));
    if (!lock_path)
        return err->status;
    double began = clock_seconds();
    int descriptor;
    while ((descriptor = open_locked(lock_path)) < 0 && errno == EWOULDBLOCK &&
           clock_seconds() - began < CLAIM_PATIENCE_SECONDS)
        clock_sleep(0.02);
    if (descriptor < 0) {
        if (errno == EWOULDBLOCK)
            fail_for_holder(path, lock_path, err);
        fail_to_write(path, err);
        free(lock_path);
        return err->status;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    if (ftruncate(descriptor, 0) == 0)
        dprintf(descriptor, "process %ld on %s", (long)getpid(), host);
    *out = (claim){.lock_path = lock_path, .descriptor = descriptor};
    return EASGD_OK;
}

bool claim_is_held(const char *path)
{
    char target[PATH_MAX], lock_path[PATH_MAX + sizeof ".lock"];
    snprintf(lock_path, sizeof lock_path, "%s.lock", file_resolve(path, target));
    int descriptor = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool held = flock(descriptor, LOCK_SH | LOCK_NB) != 0; /* without locks, the file's presence must do */
    close(descriptor);
    return held;
}

void claim_release(claim *held)
{
    if (held->lock_path) {
        unlink(held->lock_path);
        close(held->descriptor);
        free(held->lock_path);
    }
    *held = (claim){0};
}
