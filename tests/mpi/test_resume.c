/* Stopping and resuming: the same bits, each row once, one trace, and refusals.
 * Ranks: 1 4 */
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "support/minimise.h"
#include <math.h>

enum { N = 5, ROWS = 211, EPOCHS = 6 };

typedef struct tally {
    double uses[ROWS];
    int calls, stop_after; /* on this rank; 0 never stops */
} tally;

/* Slow enough that a run has many legs. */
static int row_bowl(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    tally *seen = user;
    noisy_bowl(NULL, dealt, x, loss, gradient);
    for (size_t k = 0; k < dealt->count; k++) {
        seen->uses[dealt->rows[k]]++;
        gradient[dealt->rows[k] % N] += sin((double)dealt->rows[k]);
    }
    if (++seen->calls == seen->stop_after)
        easgd_request_stop();
    clock_sleep(seen->stop_after ? 2e-3 : 20e-6);
    return 0;
}

static error attempt(const char *run, const char *options, tally *seen, int stop_after, double *x)
{
    seen->calls = 0;
    seen->stop_after = stop_after;
    for (size_t i = 0; i < N; i++)
        x[i] = 1;
    return minimise(handle_with("rows=%d epochs=%d batch=2 lr=0.01 out=%s %s", ROWS, EPOCHS, run, options), N,
                    x, row_bowl, seen);
}

static void assert_each_row_once_an_epoch(tally *seen)
{
    comm_reduce(test_world(), REDUCE_SUM, ELEMENT_F64, seen->uses, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        ck_assert_double_eq(seen->uses[i], EPOCHS);
}

static void assert_same_column(const char *run, const char *other, const char *path)
{
    size_t count, other_count;
    double *values = run_column(run, path, &count), *other_values = run_column(other, path, &other_count);
    ck_assert_uint_eq(count, other_count);
    ck_assert_mem_eq(values, other_values, count * sizeof *values);
    free(values);
    free(other_values);
}

static const char *const ways[] = {
    "optimizer=adam",
    "optimizer=nesterov method=easgd tau=3 transport=rma",
    "optimizer=nesterov method=easgd center=mean tau=3",
    "optimizer=nesterov method=easgd center=mean tau=3 transport=tree",
    "optimizer=momentum method=downpour tau=4",
    "optimizer=rmsprop method=diloco tau=5",
    "optimizer=adagrad method=sync-easgd tau=2 l2=0.1",
};

START_TEST(a_resumed_deterministic_run_has_the_same_bits)
{
    char options[256];
    const char *whole = test_path("whole.h5"), *parts = test_path("parts.h5");
    double expected[N], x[N];
    tally seen = {0};
    snprintf(options, sizeof options, "deterministic=1 force=1 %s", ways[_i]);
    error err = attempt(whole, options, &(tally){0}, 0, expected);
    assert_ok(err);
    err = attempt(parts, options, &seen, 11, x);
    assert_failed(err, EASGD_STOPPED, "--resume");
    ck_assert(run_says(parts, "/", "status", "stopped"));
    err = attempt(parts, "resume=1", &seen, 18, x); /* the other options are inherited */
    assert_failed(err, EASGD_STOPPED, "--resume");
    err = attempt(parts, "resume=1 checkpoint-every=0.001", &seen, 0, x);
    assert_ok(err);
    ck_assert_mem_eq(x, expected, sizeof x);
    assert_each_row_once_an_epoch(&seen);
    assert_same_column(whole, parts, "/center/train_loss");
    assert_same_column(whole, parts, "/workers/distance");
    ck_assert(!file_exists(test_path("parts.h5.checkpoint")));
}
END_TEST

/* Each attempt has another line-up, so unfinished spans change hands. */
START_TEST(a_run_resumes_in_any_line_up_with_one_trace)
{
    const char *run = test_path("mixed.h5");
    const char *attempts[] = {
        "force=1 optimizer=adam", "resume=1 method=local tau=3", "resume=1 method=easgd transport=rma",
        "resume=1 method=downpour deterministic=1 batch=3", "resume=1 method=easgd deterministic=0"};
    double x[N];
    tally seen = {0};
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        bool last = i + 1 == COUNT_OF(attempts);
        ck_assert_int_eq(attempt(run, attempts[i], &seen, last ? 0 : 5, x).status,
                         last ? EASGD_OK : EASGD_STOPPED);
    }
    size_t count;
    double *samples = run_column(run, "/center/samples", &count),
           *seconds = run_column(run, "/center/seconds", &count);
    for (size_t i = 1; i < count; i++)
        ck_assert(samples[i] > samples[i - 1] && seconds[i] >= seconds[i - 1]);
    ck_assert(samples[0] == 0 && samples[count - 1] == ROWS * EPOCHS);
    free(samples);
    free(seconds);

    double again[N];
    error err = attempt(run, "resume=1", &seen, 0, again); /* there is nothing left to do */
    assert_ok(err);
    ck_assert_mem_eq(again, x, sizeof x);
    assert_each_row_once_an_epoch(&seen);
}
END_TEST

START_TEST(max_time_saves_and_is_no_error)
{
    const char *run = test_path("timed.h5");
    double x = 1;
    error err = minimise(handle_with("steps=1e15 max-time=0.05 out=%s", run), 1, &x, noisy_bowl, NULL);
    assert_ok(err);
    ck_assert(run_says(run, "/", "status", "stopped") && file_exists(test_path("timed.h5.checkpoint")));
}
END_TEST

static void flip_a_bit(const char *path)
{
    FILE *stream = fopen(path, "r+b");
    ck_assert_ptr_nonnull(stream);
    fseek(stream, -20, SEEK_END);
    int byte = fgetc(stream);
    fseek(stream, -20, SEEK_END);
    fputc(byte ^ 1, stream);
    fclose(stream);
}

START_TEST(a_changed_or_damaged_run_is_refused)
{
    const char *run = test_path("refused.h5");
    double x[N];
    tally seen = {0};
    ck_assert_int_eq(attempt(run, "seed=4", &seen, 3, x).status, EASGD_STOPPED);
    error err = attempt(run, "", &seen, 0, x);
    assert_failed(err, EASGD_ERR_INPUT, "--resume");
    err = attempt(run, "resume=1 seed=5", &seen, 0, x);
    assert_failed(err, EASGD_ERR_INPUT, "seed is 5, but the saved run has 4");
    err = minimise(handle_with("resume=1 out=%s", run), N - 1, x, row_bowl, &seen);
    assert_failed(err, EASGD_ERR_INPUT, "parameters is 4, but the saved run has 5");
    if (test_world()->rank == 0)
        flip_a_bit(test_path("refused.h5.checkpoint"));
    if (test_world()->rank == 0)
        file_remove(run);
    err = attempt(run, "resume=1", &seen, 0, x);
    assert_failed(err, EASGD_ERR_INPUT, "damaged");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_resumed_deterministic_run_has_the_same_bits, 0, COUNT_OF(ways));
    tcase_add_test(tests, a_run_resumes_in_any_line_up_with_one_trace);
    tcase_add_test(tests, max_time_saves_and_is_no_error);
    tcase_add_test(tests, a_changed_or_damaged_run_is_refused);
}
