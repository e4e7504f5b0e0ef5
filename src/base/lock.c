/* Locking a path, with the system's locks or without. */
#include "base/lock.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/periodic.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The ranks of a killed job outlive their launcher by about a second. */
static const double PATIENCE_SECONDS = 2.5, POLL_SECONDS = 0.02;

/* A lock may not reach other hosts, so a holder also touches its file every second. Seen from another host it
 * is dead when the file is a minute old, which allows for clocks that differ and for cached attributes; or
 * when the system's lock is free and the file has been watched for a shorter time without a change. */
static const double SILENCE_SECONDS = 60, WATCHING_SECONDS = 10;

/* Without locks, two jobs that sign a file at once learn within this time whose name stayed. */
static const double SETTLING_SECONDS = 0.1;

enum { SIGNATURE_SIZE = HOST_NAME_MAX + 32 };

static _Atomic(const char *) latest_lock_path;

static const char *signature_of(long process, char out[SIGNATURE_SIZE])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    snprintf(out, SIGNATURE_SIZE, "process %ld on %s", process, host);
    return out;
}

/* Empty if there is none. */
static const char *read_signature(const char *lock_path, char out[SIGNATURE_SIZE])
{
    FILE *stream = fopen(lock_path, "re");
    if (!stream || !fgets(out, SIGNATURE_SIZE, stream))
        out[0] = '\0';
    if (stream)
        fclose(stream);
    return out;
}

typedef struct holder {
    enum { HOLDER_NONE, HOLDER_ALIVE, HOLDER_REMOTE } kind; /* a remote one has touched the file lately */
    bool has_locks;                                         /* the file system has */
    struct timespec touched;
} holder;

static holder holder_of_open_file(int descriptor, const char *lock_path)
{
    char signature[SIGNATURE_SIZE], local[SIGNATURE_SIZE];
    struct flock other = {.l_type = F_WRLCK};
    struct stat facts;
    holder found = {.has_locks = fcntl(descriptor, F_OFD_GETLK, &other) == 0};
    const char *number = strchr(read_signature(lock_path, signature), ' ');
    long process = number ? strtol(number, NULL, 10) : 0;
    bool is_local = strcmp(signature, signature_of(process, local)) == 0;
    bool locked = found.has_locks && other.l_type != F_UNLCK;
    /* Version 0.1.0 holds the other kind of lock. */
    locked = locked || (flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK);
    if (locked || (!found.has_locks && is_local && (kill((pid_t)process, 0) == 0 || errno == EPERM))) {
        found.kind = HOLDER_ALIVE;
    } else if (process > 0 && !is_local && fstat(descriptor, &facts) == 0 &&
               difftime(time(NULL), facts.st_mtime) < SILENCE_SECONDS) {
        found.kind = HOLDER_REMOTE;
        found.touched = facts.st_mtim;
    }
    return found;
}

/* Opening the file anew makes NFS fetch its times. */
static holder find_holder(const char *lock_path)
{
    int descriptor = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (holder){.kind = HOLDER_NONE};
    holder found = holder_of_open_file(descriptor, lock_path);
    close(descriptor);
    return found;
}

/* Watches a holder on another host until it shows that it lives, or has been silent for long enough. */
static bool holder_is_alive(const char *lock_path)
{
    holder first = find_holder(lock_path), now = first;
    double deadline = clock_seconds() + (first.has_locks ? WATCHING_SECONDS : SILENCE_SECONDS);
    while (now.kind == HOLDER_REMOTE && clock_seconds() < deadline) {
        if (now.touched.tv_sec != first.touched.tv_sec || now.touched.tv_nsec != first.touched.tv_nsec)
            return true;
        clock_sleep(5 * POLL_SECONDS);
        now = find_holder(lock_path);
    }
    return now.kind == HOLDER_ALIVE;
}

static bool sign(int descriptor, const char *signature)
{
    size_t length = strlen(signature);
    return ftruncate(descriptor, 0) == 0 && pwrite(descriptor, signature, length, 0) == (ssize_t)length;
}

/* The descriptor; or -1, with errno EWOULDBLOCK if the path is another's. */
static int try_to_take(const char *lock_path)
{
    char mine[SIGNATURE_SIZE], found[SIGNATURE_SIZE];
    bool locked;
    if (!holder_is_alive(lock_path)) {
        int descriptor = file_open_locked(lock_path, &locked);
        if (descriptor < 0 || !sign(descriptor, signature_of(getpid(), mine)) || locked)
            return descriptor;
        fsync(descriptor);
        clock_sleep(SETTLING_SECONDS);
        if (strcmp(read_signature(lock_path, found), mine) == 0)
            return descriptor;
        close(descriptor);
    }
    errno = EWOULDBLOCK;
    return -1;
}

typedef struct heartbeat {
    periodic touching;
    int descriptor;
} heartbeat;

static void touch(void *self) { futimens(((heartbeat *)self)->descriptor, NULL); }

easgd_status lock_take(file_lock *out, const char *path, error *err)
{
    *out = (file_lock){0};
    char target[PATH_MAX], signature[SIGNATURE_SIZE];
    char *lock_path = text_format(err, "%s.lock", file_resolve(path, target));
    if (!lock_path)
        return err->status;
    double began = clock_seconds();
    int descriptor;
    while ((descriptor = try_to_take(lock_path)) < 0 && errno == EWOULDBLOCK &&
           clock_seconds() - began < PATIENCE_SECONDS)
        clock_sleep(POLL_SECONDS);
    if (descriptor < 0) {
        if (errno == EWOULDBLOCK)
            fail(err, EASGD_ERR_INPUT, "another job (%s) is writing %s; wait for it, or name another --out",
                 *read_signature(lock_path, signature) ? signature : "just starting", path);
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", path, strerror(errno));
        free(lock_path);
        return err->status;
    }
    out->lock_path = lock_path;
    out->descriptor = descriptor;
    atomic_store(&latest_lock_path, lock_path);
    out->beat = allocate(1, sizeof *out->beat, err);
    if (out->beat) {
        out->beat->descriptor = descriptor;
        periodic_start(&out->beat->touching, touch, out->beat);
    }
    return err->status;
}

bool lock_is_held(const char *path)
{
    char target[PATH_MAX], lock_path[PATH_MAX + sizeof ".lock"];
    snprintf(lock_path, sizeof lock_path, "%s.lock", file_resolve(path, target));
    return find_holder(lock_path).kind != HOLDER_NONE;
}

void lock_release(file_lock *held)
{
    if (held->beat) {
        periodic_stop(&held->beat->touching);
        free(held->beat);
    }
    if (held->lock_path) {
        atomic_store(&latest_lock_path, NULL);
        unlink(held->lock_path);
        close(held->descriptor);
        free(held->lock_path);
    }
    *held = (file_lock){0};
}

void lock_abandon(void)
{
    const char *lock_path = atomic_exchange(&latest_lock_path, NULL);
    if (lock_path)
        unlink(lock_path);
}
