/* Locks on a file system that has no locks. */
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "support/harness.h"
#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

/* Takes the place of the system's. */
int flock(int descriptor, int operation) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    (void)descriptor, (void)operation;
    errno = ENOLCK;
    return -1;
}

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

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_live_holder_keeps_others_out_and_shows_that_it_lives);
    tcase_add_test(tests, a_dead_holder_keeps_nobody_out);
    tcase_add_test(tests, a_holder_on_another_host_lives_until_it_falls_silent);
}
