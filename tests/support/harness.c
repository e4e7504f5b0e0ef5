/* Runs a file's tests, in one process or in step on every rank. */
#include "support/harness.h"

#include "base/memory.h"
#include "base/text.h"
#include "comm/launch.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static comm world;
static char folder[4096];
static text_list paths;

const comm *test_world(void) { return &world; }

const char *test_path(const char *name)
{
    error err = {0};
    char *path = text_format(&err, "%s/%s", folder, name);
    if (!path || text_list_add(&paths, path, &err) != EASGD_OK)
        abort();
    free(path);
    return paths.items[paths.count - 1];
}

void *test_zeros(size_t count, size_t size)
{
    void *made = allocate(count, size, &(error){0});
    if (!made)
        ck_abort_msg("no memory for %zu x %zu bytes", count, size);
    return made;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    error err = {0};
    if (launch_join(&world, &err) != EASGD_OK)
        return EXIT_FAILURE;
    snprintf(folder, sizeof folder, "%s/easgd-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (world.rank == 0 && !mkdtemp(folder))
        abort();
    comm_broadcast(&world, 0, folder, sizeof folder);

    Suite *suite = suite_create("easgd");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 240);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    if (getenv("OMPI_COMM_WORLD_SIZE") || world.size > 1)
        srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, world.rank == 0 ? CK_ENV : CK_SILENT);
    int failures = srunner_ntests_failed(runner);
    if (world.rank != 0 && failures > 0)
        srunner_print(runner, CK_NORMAL);
    srunner_free(runner);

    /* A failed rank may be out of step: its exit makes mpirun end the others. */
    bool cleans = world.rank == 0;
    if (failures == 0)
        launch_leave(&world, 0);
    if (cleans)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    text_list_free(&paths);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
