/* The library as its users meet it: results, the run file, stopping, and failures on one rank.
 * Ranks: 1 2 4 */
#include "base/clock.h"
#include "base/memory.h"
#include "support/minimise.h"
#include <math.h>

START_TEST(a_noisy_quadratic_is_minimised_with_no_settings)
{
    double x[3] = {2, -1, 0.5}, deviation = 0.1, same[3];
    const char *run = test_path("quadratic.h5");
    if (test_world()->rank != 0)
        x[0] = NAN; /* only rank 0's start counts */
    error err = minimise(handle_with("out=%s", run), 3, x, noisy_bowl, &deviation);
    assert_ok(err);
    memcpy(same, x, sizeof x);
    comm_broadcast(test_world(), 0, same, sizeof same);
    size_t count, points;
    double *stored = run_column(run, "/model/parameters", &count),
           *losses = run_column(run, "/center/train_loss", &points);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_double_lt(fabs(x[i]), 0.03);
        ck_assert(x[i] == same[i] && x[i] == stored[i]);
    }
    ck_assert_double_eq(losses[0], 2.625);
    ck_assert_double_lt(losses[points - 1], losses[0]);
    ck_assert(run_says(run, "/", "status", "finished") && run_says(run, "/settings", "optimizer", "adam"));
    free(stored);
    free(losses);

    err = minimise(handle_with("out=%s", run), 3, x, noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_INPUT, "exists");
}
END_TEST

static int steep_bowl(void *user, const easgd_batch *dealt, const float *x, double *loss, float *gradient)
{
    (void)user, (void)dealt;
    *loss = 2 * (*x - 3) * (*x - 3);
    *gradient = 4 * (*x - 3);
    return 0;
}

START_TEST(one_step_at_the_inverse_curvature_lands_on_the_minimum)
{
    float x = -5;
    easgd *handle = handle_with("method=%s optimizer=sgd schedule=constant lr=0.25 steps=1",
                                test_workers() > 1 ? "local" : "sgd");
    ck_assert_int_eq(easgd_minimize_float(handle, 1, &x, steep_bowl, NULL), EASGD_OK);
    ck_assert_float_eq(x, 3);
    easgd_destroy(handle);
}
END_TEST

static int count_rows(void *uses, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    for (size_t k = 0; k < dealt->count; k++)
        ((double *)uses)[dealt->rows[k]]++;
    return noisy_bowl(NULL, dealt, x, loss, gradient);
}

START_TEST(each_row_is_used_once_an_epoch)
{
    const char *ways[] = {"", "transport=rma", "deterministic=1", "method=local tau=3", "eval-every=5"};
    size_t rows = _i % 2 ? 1013 : 2; /* 2 is fewer than the workers */
    double uses[1013] = {0}, x = 1;
    error err =
        minimise(handle_with("rows=%zu epochs=3 batch=8 %s", rows, ways[_i / 2]), 1, &x, count_rows, uses);
    assert_ok(err);
    comm_reduce(test_world(), REDUCE_SUM, ELEMENT_F64, uses, rows);
    for (size_t i = 0; i < rows; i++)
        ck_assert_double_eq(uses[i], 3);
}
END_TEST

/* The last worker misbehaves at its fourth step. */
static int misbehave(void *how, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    noisy_bowl(NULL, dealt, x, loss, gradient);
    if (dealt->worker != dealt->workers - 1)
        clock_sleep(1e-4);
    else if (dealt->step == 3 && *(int *)how == 0)
        return 7;
    else if (dealt->step == 3)
        *(*(int *)how == 1 ? loss : gradient) = NAN;
    return 0;
}

START_TEST(a_failure_on_one_rank_ends_all_with_its_cause)
{
    const char *ways[] = {"", "transport=rma", "deterministic=1 method=easgd", "method=local",
                          "method=downpour tau=1"};
    char name[32];
    snprintf(name, sizeof name, "failing-%d.h5", _i);
    const char *run = test_path(name);
    int how = _i % 3;
    double x = 1;
    error err =
        minimise(handle_with("lr=0.01 steps=1e9 out=%s %s", run, ways[_i / 3]), 1, &x, misbehave, &how);
    assert_failed(err, how ? EASGD_ERR_DIVERGED : EASGD_ERR_CALLBACK,
                  how ? "not finite at step 3" : "returned 7 at step 3");
    ck_assert(x > 0 && x <= 1);
    ck_assert(run_says(run, "/", "status", how ? "diverged" : "failed"));
}
END_TEST

START_TEST(a_runaway_rate_keeps_a_good_center)
{
    double x = 1;
    error err = minimise(handle_with("lr=4 schedule=constant steps=1000"), 1, &x, noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_DIVERGED, "lower lr");
    ck_assert_double_lt(fabs(x), 100);
}
END_TEST

/* Worker 0 sleeps through most of a short run, at the given step, and wakes with old parameters in hand. */
static int stall_once(void *step, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    if (dealt->worker == 0 ? dealt->step == *(int64_t *)step : dealt->step == 0)
        clock_sleep(dealt->worker == 0 ? 0.1 : 0.02);
    return noisy_bowl(NULL, dealt, x, loss, gradient);
}

START_TEST(a_stalled_worker_does_not_drag_the_center_back)
{
    const char *ways[] = {"center=pull transport=shared", "center=pull transport=rma", "method=easgd"};
    int64_t step = _i % 2 ? 2 : 0;
    double x = 100;
    error err = minimise(handle_with("lr=0.1 tau=4 steps=6000 %s", ways[_i / 2]), 1, &x, stall_once, &step);
    assert_ok(err);
    ck_assert_double_lt(fabs(x), 0.01);
}
END_TEST

static int stop_when_small(void *calls, const easgd_progress *progress)
{
    ++*(int *)calls;
    return fabs(progress->center[0]) < 0.1;
}

START_TEST(rules_end_a_run_early)
{
    const char *rules[][2] = {
        {"target-loss=0.001", "target"}, {"min-change=0.2 window=300", "min-change"}, {"", "monitor"}};
    const char *run = test_path("early.h5");
    double x = 5, deviation = 0.1;
    int calls = 0;
    easgd *handle = handle_with("lr=0.05 schedule=constant steps=1e15 force=1 out=%s %s", run, rules[_i][0]);
    if (_i == 2)
        easgd_set_monitor(handle, stop_when_small, &calls);
    error err = minimise(handle, 1, &x, noisy_bowl, &deviation);
    assert_ok(err);
    ck_assert_double_lt(fabs(x), 0.2);
    ck_assert((calls > 0) == (_i == 2 && test_world()->rank == 0));
    ck_assert(run_says(run, "/summary", "reason", rules[_i][1]) && run_says(run, "/", "status", "finished"));
}
END_TEST

static int count_steps(void *steps, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    ++*(int *)steps;
    if (dealt->worker == 0)
        clock_sleep(2e-4);
    return noisy_bowl(&(double){0.1}, dealt, x, loss, gradient);
}

/* It takes two windows to settle, and each holds every worker's share. */
START_TEST(a_run_does_not_settle_without_its_slow_worker)
{
    double x = 5;
    int steps = 0;
    error err = minimise(handle_with("lr=0.05 schedule=constant steps=1e15 min-change=0.5 window=300"), 1, &x,
                         count_steps, &steps);
    assert_ok(err);
    if (test_world()->rank > 0)
        ck_assert_int_ge(steps, 600 / test_workers());
}
END_TEST

static int wrong_bowl(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    noisy_bowl(user, dealt, x, loss, gradient);
    gradient[1] *= 1.01;
    return 0;
}

START_TEST(the_checker_tells_a_right_gradient_from_a_wrong_one)
{
    double x[3] = {1, -2, 3}, right, wrong;
    easgd *handle = handle_with("seed=2");
    ck_assert_int_eq(easgd_check_gradient(handle, 3, x, noisy_bowl, NULL, &right), EASGD_OK);
    ck_assert_int_eq(easgd_check_gradient(handle, 3, x, wrong_bowl, NULL, &wrong), EASGD_OK);
    ck_assert_double_lt(right, 1e-8);
    ck_assert_double_gt(wrong, 1e-3);
    easgd_destroy(handle);
}
END_TEST

START_TEST(bad_calls_are_refused_on_every_rank)
{
    bool last = test_world()->rank == test_world()->size - 1;
    double x[2] = {1, 1};
    error err = minimise(handle_with("steps=5"), 1, x, last ? NULL : noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_INPUT, "on every rank");
    err = minimise(handle_with("epochs=5"), 1, x, noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_INPUT, "needs the option rows");
    err = minimise(handle_with("out=%s", test_path("no/such/folder.h5")), 1, x, noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_INPUT, "No such file");
    if (test_world()->size > 1) {
        err = minimise(handle_with("steps=5"), last ? 2 : 1, x, noisy_bowl, NULL);
        assert_failed(err, EASGD_ERR_INPUT, "another n");
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_noisy_quadratic_is_minimised_with_no_settings);
    tcase_add_test(tests, one_step_at_the_inverse_curvature_lands_on_the_minimum);
    tcase_add_loop_test(tests, each_row_is_used_once_an_epoch, 0, 10);
    tcase_add_loop_test(tests, a_failure_on_one_rank_ends_all_with_its_cause, 0, 15);
    tcase_add_test(tests, a_runaway_rate_keeps_a_good_center);
    tcase_add_loop_test(tests, a_stalled_worker_does_not_drag_the_center_back, 0, 6);
    tcase_add_loop_test(tests, rules_end_a_run_early, 0, 3);
    tcase_add_test(tests, a_run_does_not_settle_without_its_slow_worker);
    tcase_add_test(tests, the_checker_tells_a_right_gradient_from_a_wrong_one);
    tcase_add_test(tests, bad_calls_are_refused_on_every_rank);
}
