/* What a user's callbacks may do: take their time, and use HDF5.
 * Ranks: 1 3 */
#include "base/clock.h"
#include "base/file.h"
#include "support/minimise.h"
#include <dlfcn.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdatomic.h>

static pthread_t caller;
static atomic_int own_calls, foreign_calls;

/* Takes the place of HDF5's, which every write of a run ends with. */
herr_t H5Fclose(hid_t file_id)
{
    herr_t (*real)(hid_t);
    *(void **)&real = dlsym(RTLD_NEXT, "H5Fclose");
    atomic_fetch_add(pthread_equal(pthread_self(), caller) ? &own_calls : &foreign_calls, 1);
    return real(file_id);
}

START_TEST(hdf5_is_called_from_the_callers_thread_alone)
{
    double x = 1;
    caller = pthread_self();
    error err = minimise(
        handle_with("lr=0.01 steps=1e15 max-time=0.2 checkpoint-every=0.01 out=%s", test_path("run.h5")), 1,
        &x, noisy_bowl, NULL);
    assert_ok(err);
    ck_assert_int_eq(foreign_calls, 0);
    ck_assert(test_world()->rank > 0 || own_calls > 1);
}
END_TEST

enum { STEPS_BESIDE_MONITOR = 300 };

/* Files, since the ranks may not tell each other anything meanwhile. */
typedef struct signs {
    const char *monitor_waits, *worker_went_on;
    int steps_since;
    bool seen;
} signs;

static int telling_bowl(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    signs *shared = user;
    clock_sleep(1e-4);
    if (dealt->worker == dealt->workers - 1 && file_exists(shared->monitor_waits) &&
        ++shared->steps_since == STEPS_BESIDE_MONITOR)
        file_replace(shared->worker_went_on, "", 0, &(error){0});
    return noisy_bowl(NULL, dealt, x, loss, gradient);
}

static int waiting_monitor(void *user, const easgd_progress *progress)
{
    signs *shared = user;
    if (progress->steps == 0)
        return 0;
    file_replace(shared->monitor_waits, "", 0, &(error){0});
    for (double began = clock_seconds(); !shared->seen && clock_seconds() - began < 30; clock_sleep(1e-3))
        shared->seen = file_exists(shared->worker_went_on);
    return 1;
}

START_TEST(workers_go_on_while_the_monitor_runs)
{
    double x = 1;
    signs shared = {test_path("monitor"), test_path("worker")};
    easgd *handle = handle_with("lr=0.01 method=easgd tau=1 steps=200000");
    easgd_set_monitor(handle, waiting_monitor, &shared);
    error err = minimise(handle, 1, &x, telling_bowl, &shared);
    assert_ok(err);
    ck_assert(test_world()->rank > 0 || shared.seen);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, hdf5_is_called_from_the_callers_thread_alone);
    if (test_workers() > 1)
        tcase_add_test(tests, workers_go_on_while_the_monitor_runs);
}
