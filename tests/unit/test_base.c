/* Shuffles, dealing, numbers as text, and files that appear whole. */
#include "base/file.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "data/epoch_order.h"
#include "support/harness.h"
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

/* From case 12 on, in strings. */
START_TEST(every_epoch_deals_each_row_once_in_its_own_order)
{
    random_stream sizes = random_start((uint64_t)_i, "sizes", 0);
    size_t rows = _i % 12 < 5 ? (size_t)_i + 1 : 100 + random_below(&sizes, 5000), same_place = 0;
    error err = {0};
    int64_t *dealt = allocate(2 * rows, sizeof *dealt, &err), *uses = allocate(rows, sizeof *uses, &err);
    for (size_t done = 0, count; done < 2 * rows; done += count) { /* in pieces that cross the epoch's end */
        count = 1 + random_below(&sizes, 2 * rows - done);
        (_i < 12 ? epoch_order_rows : epoch_order_strings)((uint64_t)_i, (int64_t)rows, (int64_t)done, count,
                                                           dealt + done);
    }
    for (size_t i = 0; i < 2 * rows; i++)
        ck_assert_int_eq(uses[dealt[i]]++, (int64_t)(i / rows));
    for (size_t i = 0; i < rows; i++)
        same_place += dealt[i] == dealt[rows + i];
    ck_assert_uint_le(same_place, _i < 12 ? 8 : 64);
    free(dealt);
    free(uses);
}
END_TEST

START_TEST(neighbouring_rows_of_a_string_fall_in_different_batches)
{
    enum { ROWS = 100 * 256, BATCH = 32 };
    static int64_t dealt[ROWS];
    epoch_order_strings((uint64_t)_i, ROWS, 0, ROWS, dealt);
    int together = 0;
    for (size_t i = 0; i < ROWS; i++)
        for (size_t j = i + 1; j < MIN(i + BATCH, ROWS); j++)
            together += dealt[i] / 8 == dealt[j] / 8;
    ck_assert_int_eq(together, 0);
}
END_TEST

/* Batches of a file sorted by label must be as mixed as independent draws: binomial, with variance n/4. */
START_TEST(a_shuffle_mixes_sorted_rows)
{
    enum { BATCH = 64, BATCHES = 2000 };
    shuffle order = shuffle_start(UINT64_C(6000000000) + (uint64_t)_i, (uint64_t)_i, "test", 0);
    double variance = 0;
    for (uint64_t b = 0; b < BATCHES; b++) {
        double upper = -BATCH / 2.0;
        for (uint64_t i = 0; i < BATCH; i++)
            upper += shuffle_at(&order, b * BATCH + i) >= order.count / 2;
        variance += upper * upper / BATCHES;
    }
    ck_assert_double_eq_tol(variance, BATCH / 4.0, 2.5);
}
END_TEST

START_TEST(normal_draws_have_the_normal_moments)
{
    enum { DRAWS = 200000 };
    random_stream stream = random_start(1, "moments", 0);
    const double expected[] = {0, 1, 0, 3}, tolerance[] = {0.01, 0.02, 0.04, 0.1};
    double moments[4] = {0};
    for (int i = 0; i < DRAWS; i++) {
        double z = random_normal(&stream);
        for (int k = 0; k < 4; k++)
            moments[k] += pow(z, k + 1) / DRAWS;
    }
    for (int k = 0; k < 4; k++)
        ck_assert_double_eq_tol(moments[k], expected[k], tolerance[k]);
}
END_TEST

START_TEST(numbers_survive_being_text)
{
    char text[NUMBER_TEXT_SIZE];
    random_stream stream = random_start(1, "numbers", 0);
    ck_assert_str_eq(number_text(0.1, text), "0.1");
    for (int i = 0; i < 5000; i++) {
        double value = ldexp(random_normal(&stream), (int)random_below(&stream, 2000) - 1000);
        ck_assert_double_eq(number_parse(number_text(value, text), NULL), value);
    }
}
END_TEST

START_TEST(an_impossible_allocation_is_an_error)
{
    error err = {0};
    ck_assert_ptr_null(allocate(SIZE_MAX / 2 + 2, 2, &err));
    assert_failed(err, EASGD_ERR_MEMORY, "out of memory");
}
END_TEST

static struct stat about(const char *path)
{
    struct stat found;
    ck_assert_int_eq(stat(path, &found), 0);
    return found;
}

START_TEST(a_failed_write_leaves_the_old_file)
{
    const char *path = test_path("kept");
    error err = {0};
    temporary_file file;
    file_replace(path, "old", 3, &err);
    temporary_file_open(&file, path, &err);
    assert_ok(err);
    fputs("something longer", file.stream);
    fail(&err, EASGD_ERR_INPUT, "a bad\nline");
    temporary_file_close(&file, &err);
    assert_failed(err, EASGD_ERR_INPUT, "a bad?line");
    ck_assert_int_eq(about(path).st_size, 3);
    ck_assert(!file_exists(test_path("kept.partial")));
}
END_TEST

START_TEST(replacing_follows_links_and_keeps_permissions)
{
    const char *path = test_path("private"), *link = test_path("link"), *pipe = test_path("pipe");
    error err = {0};
    file_replace(path, "old", 3, &err);
    ck_assert(chmod(path, 0600) == 0 && symlink(path, link) == 0 && mkfifo(pipe, 0600) == 0);
    file_replace(link, "newer", 5, &err);
    assert_ok(err);
    ck_assert(about(path).st_size == 5 && (about(path).st_mode & 0777) == 0600);
    file_replace(pipe, "", 0, &err);
    assert_failed(err, EASGD_ERR_INPUT, "not a regular file");
}
END_TEST

START_TEST(a_lock_keeps_a_second_writer_out)
{
    const char *path = test_path("claimed");
    error err = {0}, second = {0};
    file_lock held, other;
    lock_take(&held, path, &err);
    assert_ok(err);
    ck_assert(lock_is_held(path));
    lock_take(&other, path, &second);
    assert_failed(second, EASGD_ERR_INPUT, "another job (process");
    lock_release(&held);
    ck_assert(!lock_is_held(path) && !file_exists(test_path("claimed.lock")));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_epoch_deals_each_row_once_in_its_own_order, 0, 24);
    tcase_add_loop_test(tests, neighbouring_rows_of_a_string_fall_in_different_batches, 0, 2);
    tcase_add_loop_test(tests, a_shuffle_mixes_sorted_rows, 0, 3);
    tcase_add_test(tests, normal_draws_have_the_normal_moments);
    tcase_add_test(tests, numbers_survive_being_text);
    tcase_add_test(tests, an_impossible_allocation_is_an_error);
    tcase_add_test(tests, a_failed_write_leaves_the_old_file);
    tcase_add_test(tests, replacing_follows_links_and_keeps_permissions);
    tcase_add_test(tests, a_lock_keeps_a_second_writer_out);
}
