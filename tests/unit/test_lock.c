/* Locks on a file system that has no locks, or whose locks stay on one host. */
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "support/harness.h"
#include <errno.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

static bool locks_succeed; /* without ever conflicting, as they do between hosts on some file systems */
static const char *host_name = "here.invalid";

/* These take the place of the system's. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int flock(int descriptor, int operation)
{
    (void)descriptor, (void)operation;
    errno = ENOLCK;
    return locks_succeed ? 0 : -1;
}

int fcntl(int descriptor, int operation, ...)
{
    va_list rest;
    va_start(rest, operation);
    struct flock *lock = va_arg(rest, struct flock *);
    va_end(rest);
    if (operation != F_OFD_SETLK && operation != F_OFD_GETLK)
        return (int)syscall(SYS_fcntl, descriptor, operation, lock);
    lock->l_type = F_UNLCK;
    return flock(descriptor, 0);
}

int gethostname(char *name, size_t size) { return snprintf(name, size, "%s", host_name) < 0; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void assert_free(const char *path)
{
    error err = {0};
    file_lock held;
    ck_assert(!lock_is_held(path));
    lock_take(&held, path, &err);
    assert_ok(err);
    lock_release(&held);
}

START_TEST(a_live_holder_keeps_others_out_and_shows_that_it_lives)
{
    const char *path = test_path("live"), *lock = test_path("live.lock");
    error err = {0}, second = {0};
    file_lock held, other;
    struct stat facts = {0};
    lock_take(&held, path, &err);
    assert_ok(err);
    utime(lock, &(struct utimbuf){0});
    lock_take(&other, path, &second);
    assert_failed(second, EASGD_ERR_INPUT, "another job (process");
    while (stat(lock, &facts) == 0 && facts.st_mtime == 0)
        clock_sleep(0.01);
    ck_assert(lock_is_held(path));
    lock_release(&held);
    assert_free(path);
}
END_TEST

START_TEST(a_dead_holder_keeps_nobody_out)
{
    const char *path = test_path("dead");
    file_lock held;
    pid_t child = fork();
    if (child == 0)
        _exit((int)lock_take(&held, path, &(error){0}));
    waitpid(child, NULL, 0);
    ck_assert(file_exists(test_path("dead.lock")));
    assert_free(path);
}
END_TEST

START_TEST(a_holder_on_another_host_lives_until_it_falls_silent)
{
    const char *path = test_path("far"), *lock = test_path("far.lock"),
               signature[] = "process 7 on far.invalid";
    file_replace(lock, signature, sizeof signature - 1, &(error){0});
    ck_assert(lock_is_held(path));
    utime(lock, &(struct utimbuf){0});
    assert_free(path);
}
END_TEST

START_TEST(a_holder_on_another_host_keeps_others_out_when_its_lock_does_not)
{
    const char *path = test_path("local");
    error err = {0}, second = {0};
    file_lock held, other;
    locks_succeed = true;
    host_name = "far.invalid";
    lock_take(&held, path, &err);
    assert_ok(err);
    host_name = "here.invalid";
    ck_assert(lock_is_held(path));
    lock_take(&other, path, &second);
    assert_failed(second, EASGD_ERR_INPUT, "on far.invalid");
    lock_release(&held);
    assert_free(path);
}
END_TEST

START_TEST(a_holder_that_has_just_died_on_another_host_is_waited_out)
{
    const char signature[] = "process 7 on far.invalid";
    error err = {0};
    file_lock held;
    locks_succeed = true;
    file_replace(test_path("lost.lock"), signature, sizeof signature - 1, &err);
    lock_take(&held, test_path("lost"), &err);
    assert_ok(err);
    lock_release(&held);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_holder_on_another_host_keeps_others_out_when_its_lock_does_not);
    tcase_add_test(tests, a_holder_that_has_just_died_on_another_host_is_waited_out);
    tcase_add_test(tests, a_live_holder_keeps_others_out_and_shows_that_it_lives);
    tcase_add_test(tests, a_dead_holder_keeps_nobody_out);
    tcase_add_test(tests, a_holder_on_another_host_lives_until_it_falls_silent);
}
