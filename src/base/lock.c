/* Locking a path, with the system's locks or without. */
#include "base/lock.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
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

/* Without locks: a holder touches its file this often, and counts as dead on another host after the second
 * time, which allows for clocks that differ and for cached attributes. Two jobs that sign a file at once
 * learn within the third whose name stayed. */
static const double HEARTBEAT_SECONDS = 1, SILENCE_SECONDS = 60, SETTLING_SECONDS = 0.1;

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

static bool signer_is_alive(const char *lock_path)
{
    char signature[SIGNATURE_SIZE], local[SIGNATURE_SIZE];
    const char *number = strchr(read_signature(lock_path, signature), ' ');
    long process = number ? strtol(number, NULL, 10) : 0;
    struct stat facts;
    if (process <= 0)
        return false;
    if (strcmp(signature, signature_of(process, local)) == 0)
        return kill((pid_t)process, 0) == 0 || errno == EPERM;
    return stat(lock_path, &facts) == 0 && difftime(time(NULL), facts.st_mtime) < SILENCE_SECONDS;
}

static bool sign(int descriptor, const char *signature)
{
    size_t length = strlen(signature);
    return ftruncate(descriptor, 0) == 0 && pwrite(descriptor, signature, length, 0) == (ssize_t)length;
}

/* The descriptor; or -1, with errno EWOULDBLOCK if the path is another's. */
static int try_to_take(const char *lock_path, bool *locked)
{
    char mine[SIGNATURE_SIZE], found[SIGNATURE_SIZE];
    int descriptor = file_open_locked(lock_path, locked);
    if (descriptor < 0)
        return -1;
    bool taken = *locked || !signer_is_alive(lock_path);
    if (taken && sign(descriptor, signature_of(getpid(), mine)) && !*locked) {
        fsync(descriptor);
        clock_sleep(SETTLING_SECONDS);
        taken = strcmp(read_signature(lock_path, found), mine) == 0;
    }
    if (taken)
        return descriptor;
    close(descriptor);
    errno = EWOULDBLOCK;
    return -1;
}

typedef struct heartbeat {
    thread touching;
    int descriptor;
    atomic_bool released;
} heartbeat;

static void keep_touching(void *self)
{
    heartbeat *beat = self;
    for (double touched = clock_seconds(); !atomic_load(&beat->released); clock_sleep(POLL_SECONDS)) {
        if (clock_seconds() - touched >= HEARTBEAT_SECONDS) {
            futimens(beat->descriptor, NULL);
            touched = clock_seconds();
        }
    }
}

easgd_status lock_take(file_lock *out, const char *path, error *err)
{
    *out = (file_lock){0};
    char target[PATH_MAX], holder[SIGNATURE_SIZE];
    char *lock_path = text_format(err, "%s.lock", file_resolve(path, target));
    if (!lock_path)
        return err->status;
    double began = clock_seconds();
    int descriptor;
    bool locked;
    while ((descriptor = try_to_take(lock_path, &locked)) < 0 && errno == EWOULDBLOCK &&
           clock_seconds() - began < PATIENCE_SECONDS)
        clock_sleep(POLL_SECONDS);
    if (descriptor < 0) {
        if (errno == EWOULDBLOCK)
            fail(err, EASGD_ERR_INPUT, "another job (%s) is writing %s; wait for it, or name another --out",
                 *read_signature(lock_path, holder) ? holder : "just starting", path);
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", path, strerror(errno));
        free(lock_path);
        return err->status;
    }
    out->lock_path = lock_path;
    out->descriptor = descriptor;
    atomic_store(&latest_lock_path, lock_path);
    out->beat = locked ? NULL : allocate(1, sizeof *out->beat, err);
    if (out->beat) {
        out->beat->descriptor = descriptor;
        thread_start_beside(&out->beat->touching, keep_touching, out->beat);
    }
    return err->status;
}

bool lock_is_held(const char *path)
{
    char target[PATH_MAX], lock_path[PATH_MAX + sizeof ".lock"];
    snprintf(lock_path, sizeof lock_path, "%s.lock", file_resolve(path, target));
    int descriptor = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool held =
        flock(descriptor, LOCK_SH | LOCK_NB) != 0 && (errno == EWOULDBLOCK || signer_is_alive(lock_path));
    close(descriptor);
    return held;
}

void lock_release(file_lock *held)
{
    if (held->beat) {
        atomic_store(&held->beat->released, true);
        thread_collect(&held->beat->touching, true);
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
