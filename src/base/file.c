/* Atomic file replacement. */
#include "base/file.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool same_identity(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

bool file_same(const char *path, const char *other)
{
    char a[PATH_MAX], b[PATH_MAX], a_folder[PATH_MAX], b_folder[PATH_MAX];
    return same_identity(path, other) ||
           (strcmp(file_name(file_resolve(path, a)), file_name(file_resolve(other, b))) == 0 &&
            same_identity(folder_of(a, a_folder), folder_of(b, b_folder)));
}

/* Pauses before another try, or says that the time for tries is up. */
static bool may_retry(double since)
{
    if (clock_seconds() - since >= WRITE_PATIENCE_SECONDS)
        return false;
    clock_sleep(WRITE_RETRY_GAP);
    return true;
}

bool file_wait_for_folder(const char *path)
{
    char target[PATH_MAX], buffer[PATH_MAX];
    const char *folder = folder_of(file_resolve(path, target), buffer);
    for (double began = clock_seconds(); access(folder, W_OK | X_OK) != 0;)
        if (!may_retry(began))
            return false;
    return true;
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

/* fcntl's locks reach other hosts on file systems where flock's do not. This kind belongs to the open file,
 * so closing another descriptor of the same file does not drop it. */
static bool set_lock(int descriptor, short type)
{
    return fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = type}) == 0;
}

int file_open_locked(const char *path, bool *locked)
{
    for (;;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0)
            return -1;
        *locked = set_lock(descriptor, F_WRLCK);
        if (!*locked && (errno == EWOULDBLOCK || errno == EACCES)) {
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

static easgd_status open_now(temporary_file *out, const char *path, error *err)
{
    *out = (temporary_file){0};
    if (file_check_output(path, true, err) != EASGD_OK)
        return err->status;
    char target[PATH_MAX]; /* a link is followed, not replaced */
    out->path = text_format(err, "%s", file_resolve(path, target));
    out->temporary_path = out->path ? text_format(err, "%s.partial", out->path) : NULL;
    int descriptor = out->temporary_path ? file_open_locked(out->temporary_path, &(bool){false}) : -1;
    if (descriptor >= 0 && ftruncate(descriptor, 0) == 0)
        out->stream = fdopen(descriptor, "w");
    if (out->stream)
        return EASGD_OK;
    if (errno == EWOULDBLOCK)
        fail(err, EASGD_ERR_INPUT, "another job is writing %s", path);
    fail_to_write(path, err);
    if (descriptor >= 0)
        close(descriptor);
    return temporary_file_close(out, err);
}

easgd_status temporary_file_open(temporary_file *out, const char *path, error *err)
{
    file_wait_for_folder(path);
    return open_now(out, path, err);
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

easgd_status temporary_file_close(temporary_file *file, error *err)
{
    if (file->stream) {
        struct stat old;
        if (!failed(err))
            file_wait_for_folder(file->path);
        if (stat(file->path, &old) == 0)
            fchmod(fileno(file->stream), old.st_mode & 0777);
        /* HDF5's readers take a shared lock as soon as the file has its name. This still keeps writers out.
         */
        set_lock(fileno(file->stream), F_RDLCK);
        if (!failed(err) &&
            (fflush(file->stream) != 0 || ferror(file->stream) || fsync(fileno(file->stream)) != 0 ||
             rename(file->temporary_path, file->path) != 0))
            fail_to_write(file->path, err);
        if (failed(err))
            unlink(file->temporary_path);
        else
            sync_folder(file->path);
        fclose(file->stream);
    }
    free(file->path);
    free(file->temporary_path);
    *file = (temporary_file){0};
    return err->status;
}

easgd_status file_replace_once(const char *path, const void *bytes, size_t size, error *err)
{
    temporary_file file;
    if (open_now(&file, path, err) == EASGD_OK && fwrite(bytes, 1, size, file.stream) != size)
        fail_to_write(path, err);
    return temporary_file_close(&file, err);
}

easgd_status file_replace(const char *path, const void *bytes, size_t size, error *err)
{
    struct stat found;
    if (failed(err))
        return err->status;
    struct rlimit limit;
    bool hopeless = (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) ||
                    (stat(path, &found) == 0 && !S_ISREG(found.st_mode));
    if (hopeless)
        return file_replace_once(path, bytes, size, err);
    for (double began = clock_seconds();;) {
        error trouble = {0};
        if (file_replace_once(path, bytes, size, &trouble) == EASGD_OK)
            return EASGD_OK;
        if (!may_retry(began))
            return fail(err, EASGD_ERR_IO, "%s", trouble.message);
    }
}

void file_remove(const char *path)
{
    char temporary_path[PATH_MAX];
    snprintf(temporary_path, sizeof temporary_path, "%s.partial", path);
    unlink(temporary_path);
    unlink(path);
}
