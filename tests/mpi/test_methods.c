/* The methods against their exact answers, with four workers.
 * Ranks: 5 */
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "engine/methods/method.h"
#include "support/minimise.h"
#include <math.h>
#include <stdio.h>

#define PLAIN "optimizer=sgd schedule=constant "

START_TEST(sync_easgd_has_the_known_means)
{
    const double means[] = {1, 0.91, 0.84025, 0.77404375};
    double z = 1;
    error err = minimise(handle_with(PLAIN "method=sync-easgd lr=0.1 tau=1 steps=%d", 4 * (_i + 1)), 1, &z,
                         noisy_bowl, NULL);
    assert_ok(err);
    ck_assert_double_eq_tol(z, means[_i], 1e-14);
}
END_TEST

/* Each parameter is an independent trial. */
START_TEST(sync_easgd_has_the_known_variance)
{
    enum { TRIALS = 20000 };
    static double z[TRIALS];
    double deviation = 1, variance = 0;
    error err = minimise(handle_with(PLAIN "method=sync-easgd lr=0.1 tau=1 steps=400"), TRIALS, z, noisy_bowl,
                         &deviation);
    assert_ok(err);
    for (size_t i = 0; i < TRIALS; i++)
        variance += z[i] * z[i] / TRIALS;
    ck_assert_double_eq_tol(variance, 0.010456, 4 * 0.010456 * sqrt(2.0 / TRIALS));
}
END_TEST

/* Stable when (2 - eta)(2 - p alpha) > 2 alpha, so up to alpha = 0.39583. */
START_TEST(sync_easgd_has_the_known_edge_of_stability)
{
    double inside = 1, outside = 1;
    error err = minimise(handle_with(PLAIN "method=sync-easgd lr=0.1 tau=1 alpha=0.39 steps=4000"), 1,
                         &inside, noisy_bowl, NULL);
    assert_ok(err);
    ck_assert_double_lt(fabs(inside), 1e-9);
    err = minimise(handle_with(PLAIN "method=sync-easgd lr=0.1 tau=1 alpha=0.398 steps=20000"), 1, &outside,
                   noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_DIVERGED, "diverged");
}
END_TEST

START_TEST(an_unbearable_alpha_is_refused_with_its_bound)
{
    const char *cases[][2] = {{"method=easgd alpha=1", "below 1"},
                              {"method=easgd lr=0.5 rho=3", "lr x rho is 1.5"},
                              {"method=sync-easgd alpha=0.4", "2/(workers + 1) = 0.4"},
                              {"alpha=0.1 rho=1", "give one"},
                              {"method=sgd", "one worker"}};
    double z = 1;
    error err = minimise(handle_with("%s", cases[_i][0]), 1, &z, noisy_bowl, NULL);
    assert_failed(err, EASGD_ERR_INPUT, cases[_i][1]);
}
END_TEST

/* Least squares on rows that are made from their numbers. */
static int regression(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    (void)user;
    *loss = gradient[0] = gradient[1] = 0;
    for (size_t k = 0; k < dealt->count; k++) {
        random_stream row = random_start(0, "row", (uint64_t)dealt->rows[k]);
        double a = random_normal(&row), residual = x[0] * a + x[1] - (2 * a + 1 + random_normal(&row));
        *loss += residual * residual / 2 / (double)dealt->count;
        gradient[0] += residual * a / (double)dealt->count;
        gradient[1] += residual / (double)dealt->count;
    }
    return 0;
}

/* 3 x 101 rows leave the last round short and uneven. */
START_TEST(local_at_tau_1_is_one_worker_on_the_joined_batch)
{
    const char *common[][2] = {
        {"optimizer", "sgd"}, {"lr", "0.1"}, {"rows", "101"}, {"epochs", "3"}, {"batch", "20"}};
    double together[2] = {0}, alone[2] = {0};
    error err = minimise(handle_with("optimizer=sgd lr=0.1 rows=101 epochs=3 batch=5 method=local tau=1"), 2,
                         together, regression, NULL);
    assert_ok(err);
    easgd *single;
    easgd_create(MPI_COMM_SELF, &single);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        easgd_set(single, common[i][0], common[i][1]);
    err = minimise(single, 2, alone, regression, NULL);
    assert_ok(err);
    ck_assert_double_gt(alone[0], 0.5);
    ck_assert_double_eq_tol(together[0], alone[0], 1e-13);
    ck_assert_double_eq_tol(together[1], alone[1], 1e-13);
}
END_TEST

static int unit_slope(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    (void)user, (void)dealt, (void)x;
    *loss = 0;
    *gradient = 1;
    return 0;
}

/* Every step reaches the center whole, those after the last full period too. */
START_TEST(downpour_adds_up_all_steps)
{
    double z = 0;
    error err =
        minimise(handle_with(PLAIN "method=downpour lr=0.25 tau=7 steps=1001 transport=%s deterministic=%d",
                             _i % 2 ? "rma" : "shared", _i / 2),
                 1, &z, unit_slope, NULL);
    assert_ok(err);
    ck_assert_double_eq(z, -0.25 * 1001);
}
END_TEST

/* The run is too short for any worker to fall behind. */
START_TEST(a_mean_center_moves_by_the_mean_of_all_steps)
{
    double z = 0;
    error err =
        minimise(handle_with(PLAIN "center=mean lr=0.25 tau=7 steps=201 transport=%s deterministic=%d",
                             _i % 2 ? "rma" : "shared", _i / 2),
                 1, &z, unit_slope, NULL);
    assert_ok(err);
    ck_assert_double_eq_tol(z, -0.25 * 201 / 4, 1e-11);
}
END_TEST

START_TEST(diloco_takes_nesterov_steps_on_the_mean)
{
    double z = 1, expected = 1, velocity = 0;
    for (int round = 0; round < 3; round++) {
        double change = expected * (0.9 * 0.9 - 1);
        velocity = 0.9 * velocity + change;
        expected += 0.7 * (change + 0.9 * velocity);
    }
    error err = minimise(handle_with(PLAIN "method=diloco lr=0.1 tau=2 steps=24"), 1, &z, noisy_bowl, NULL);
    assert_ok(err);
    ck_assert_double_eq_tol(z, expected, 1e-14);
}
END_TEST

static double mean_distance(double rho)
{
    double z[20] = {0}, deviation = 1, mean = 0;
    size_t count;
    error err = minimise(handle_with(PLAIN "lr=0.1 rho=%g tau=1 steps=2000 deterministic=1 force=1 out=%s",
                                     rho, test_path("rho.h5")),
                         COUNT_OF(z), z, noisy_bowl, &deviation);
    assert_ok(err);
    double *distances = run_column(test_path("rho.h5"), "/workers/distance", &count);
    for (size_t i = 0; i < count; i++)
        mean += distances[i] / (double)count;
    free(distances);
    return mean;
}

START_TEST(a_smaller_rho_lets_workers_go_further)
{
    double loose = mean_distance(0.1), middle = mean_distance(1), tight = mean_distance(4);
    ck_assert_double_gt(loose, 1.1 * middle);
    ck_assert_double_gt(middle, 1.1 * tight);
}
END_TEST

START_TEST(the_center_is_the_mean_unless_the_published_exchange_is_asked_for)
{
    const char *cases[][3] = {{"lr", "0.1", "mean"},
                              {"seed", "2", "mean"},
                              {"alpha", "0.3", "pull"},
                              {"rho", "1", "pull"},
                              {"center", "pull", "pull"}};
    settings s;
    settings_start(&s, _i % 2 ? FOR_TRAIN : FOR_LIBRARY);
    ck_assert_int_eq(settings_set(&s, cases[_i / 2][0], cases[_i / 2][1], &(error){0}), EASGD_OK);
    for (int workers = 2; workers < 10; workers++)
        ck_assert_str_eq(method_for(&s, workers)->center, cases[_i / 2][2]);
    settings_free(&s);
}
END_TEST

typedef struct stall {
    int round;
    double x_after;
} stall;

static const char *mark_of(const stall *state, int worker, int64_t step)
{
    char name[64];
    snprintf(name, sizeof name, "mark-%d-%d-%lld", state->round, worker, (long long)step);
    return test_path(name);
}

static bool await_step(const stall *state, int worker, int64_t step)
{
    const char *path = mark_of(state, worker, step);
    for (int tries = 0; tries < 20000 && !file_exists(path); tries++)
        clock_sleep(1e-3);
    return file_exists(path);
}

/* Worker 0 stalls while the others do nearly half of the run. They then wait until it is at work again. */
static int stall_and_return(void *user, const easgd_batch *dealt, const double *x, double *loss,
                            double *gradient)
{
    enum { STALLED = 2, REJOINED = 5, WORKING = 50, FAR_AHEAD = 900 };
    stall *state = user;
    int64_t step = dealt->step;
    bool stalls = dealt->worker == 0, in_time = true;
    if (stalls && step == REJOINED)
        state->x_after = *x;
    if (stalls ? step == STALLED || step == WORKING : step == FAR_AHEAD)
        file_replace(mark_of(state, dealt->worker, step), "x", 1, &(error){0});
    for (int other = 1; stalls && step == STALLED && other < dealt->workers; other++)
        in_time &= await_step(state, other, FAR_AHEAD);
    if (!stalls && (step == 0 || step == FAR_AHEAD))
        in_time = await_step(state, 0, step == 0 ? STALLED : WORKING);
    return in_time ? noisy_bowl(NULL, dealt, x, loss, gradient) : 1;
}

static double last_of_worker_0(const char *run, const char *column)
{
    size_t count;
    double *workers = run_column(run, "/workers/worker", &count), *values = run_column(run, column, &count);
    double last = NAN;
    for (size_t i = 0; i < count; i++)
        last = workers[i] == 0 ? values[i] : last;
    free(workers);
    free(values);
    return last;
}

START_TEST(a_stale_worker_rejoins_from_the_center)
{
    const char *run = test_path("stale.h5");
    stall state = {.round = _i};
    double x = 100;
    error err =
        minimise(handle_with("optimizer=nesterov lr=0.02 warmup=0 tau=4 steps=6000 center=%s transport=%s "
                             "force=1 out=%s",
                             _i % 2 ? "pull" : "mean", _i / 2 ? "rma" : "shared", run),
                 1, &x, stall_and_return, &state);
    assert_ok(err);
    comm_broadcast(test_world(), 1, &state.x_after, sizeof state.x_after);
    ck_assert_double_lt(fabs(state.x_after), 1);
    ck_assert_double_lt(fabs(x), 0.01);
    ck_assert_double_ge(last_of_worker_0(run, "/workers/rejoins"), 1);
    ck_assert_double_ge(last_of_worker_0(run, "/workers/discarded_samples"), 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sync_easgd_has_the_known_means, 0, 4);
    tcase_add_test(tests, sync_easgd_has_the_known_variance);
    tcase_add_test(tests, sync_easgd_has_the_known_edge_of_stability);
    tcase_add_loop_test(tests, an_unbearable_alpha_is_refused_with_its_bound, 0, 5);
    tcase_add_test(tests, local_at_tau_1_is_one_worker_on_the_joined_batch);
    tcase_add_loop_test(tests, downpour_adds_up_all_steps, 0, 4);
    tcase_add_loop_test(tests, a_mean_center_moves_by_the_mean_of_all_steps, 0, 4);
    tcase_add_test(tests, diloco_takes_nesterov_steps_on_the_mean);
    tcase_add_test(tests, a_smaller_rho_lets_workers_go_further);
    tcase_add_loop_test(tests, the_center_is_the_mean_unless_the_published_exchange_is_asked_for, 0, 10);
    tcase_add_loop_test(tests, a_stale_worker_rejoins_from_the_center, 0, 4);
}
