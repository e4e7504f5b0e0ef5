/* The library when it is told nothing: it finds the minimum at any scale, or says that it has not.
 * Ranks: 1 3 9 */
#include "base/memory.h"
#include "base/random.h"
#include "support/minimise.h"
#include <math.h>

typedef struct bowl {
    double center[2], curvature[2], offset, noise;
} bowl;

static int shifted_bowl(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    const bowl *shape = user;
    random_stream noise = random_start((uint64_t)dealt->worker, "bowl", (uint64_t)dealt->step);
    *loss = shape->offset;
    for (size_t i = 0; i < 2; i++) {
        double gap = x[i] - shape->center[i] * (1 + shape->noise * random_normal(&noise));
        gradient[i] = shape->curvature[i] * gap;
        *loss += gradient[i] * gap / 2;
    }
    return 0;
}

static const bowl bowls[] = {
    {{3, 3}, {1, 1}},
    {{300, 300}, {1, 1}},
    {{3e-6, 3e-6}, {1, 1}},
    {{3e12, -1e12}, {1e-9, 1e-9}},
    {{3e-6, 300}, {1e6, 1e-3}},
    {{300, 300}, {1, 1}, .offset = -1e6},
    {{300, -300}, {1, 1}, .noise = 0.01},
    {{3e-6, 3e-6}, {1, 1}, .noise = 0.01},
};

START_TEST(a_bowl_is_solved_at_any_scale)
{
    bowl shape = bowls[_i];
    double x[2] = {0, 0};
    error err = minimise(handle_with("seed=1"), 2, x, shifted_bowl, &shape);
    assert_ok(err);
    /* A noisy run ends once the mean gradient of 512 calls is within about three of its standard errors. */
    double tolerance = fmax(1e-3, 5 * shape.noise / sqrt(512));
    for (size_t i = 0; i < 2; i++)
        ck_assert_double_eq_tol(x[i] / shape.center[i], 1, tolerance);
}
END_TEST

static int rosenbrock(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    (void)user;
    *loss = gradient[0] = 0;
    for (size_t i = 0; i + 1 < dealt->n; i++) {
        double valley = x[i + 1] - x[i] * x[i];
        *loss += 100 * valley * valley + (1 - x[i]) * (1 - x[i]);
        gradient[i] -= 400 * valley * x[i] + 2 * (1 - x[i]);
        gradient[i + 1] = 200 * valley;
    }
    return 0;
}

static int rosenbrock_float(void *user, const easgd_batch *dealt, const float *x, double *loss,
                            float *gradient)
{
    double wide[2];
    rosenbrock(user, dealt, (double[]){x[0], x[1]}, loss, wide);
    elements_convert(2, ELEMENT_F64, wide, ELEMENT_F32, gradient);
    return 0;
}

START_TEST(rosenbrocks_valley_is_followed_to_its_end)
{
    double x[30] = {_i ? 0 : -1.2, _i ? 0 : 1};
    size_t n = _i ? COUNT_OF(x) : 2;
    error err = minimise(handle_with("seed=1"), n, x, rosenbrock, NULL);
    assert_ok(err);
    for (size_t i = 0; i < n; i++)
        ck_assert_double_eq_tol(x[i], 1, 1e-3);

    float narrow[2] = {-1.2F, 1};
    easgd *handle = handle_with("seed=1");
    ck_assert_int_eq(easgd_minimize_float(handle, 2, narrow, rosenbrock_float, NULL), EASGD_OK);
    ck_assert(fabsf(narrow[0] - 1) < 1e-3F && fabsf(narrow[1] - 1) < 1e-3F);
    easgd_destroy(handle);
}
END_TEST

/* Row i pulls toward 1000 i; without rows, worker i does. */
static int toward_rows(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    (void)user;
    size_t count = dealt->rows ? dealt->count : 1;
    *loss = *gradient = 0;
    for (size_t k = 0; k < count; k++) {
        double gap = *x - 1000 * (double)(dealt->rows ? dealt->rows[k] : dealt->worker);
        *loss += gap * gap / 2 / (double)count;
        *gradient += gap / (double)count;
    }
    return 0;
}

START_TEST(the_minimum_is_that_of_all_rows_and_workers)
{
    double x = -5, mean = 1000 * (_i ? 100 : test_workers() - 1) / 2.0;
    error err = minimise(handle_with(_i ? "rows=101 l2=0.25" : "l2=0.25"), 1, &x, toward_rows, NULL);
    assert_ok(err);
    ck_assert_double_eq_tol(x, mean / 1.25, 1e-3);
}
END_TEST

static int endless_slope(void *user, const easgd_batch *dealt, const double *x, double *loss,
                         double *gradient)
{
    (void)user, (void)dealt;
    *loss = -*x;
    *gradient = -1;
    return 0;
}

START_TEST(a_function_without_a_minimum_is_not_called_minimised)
{
    double x = 0;
    const char *run = test_path("endless.h5");
    error err = minimise(handle_with("out=%s", run), 1, &x, endless_slope, NULL);
    assert_failed(err, EASGD_ERR_DIVERGED, "did not converge");
    ck_assert(x > 0 && run_says(run, "/summary", "reason", "not-converged"));
}
END_TEST

static int lucky_start(void *user, const easgd_batch *dealt, const double *x, double *loss, double *gradient)
{
    shifted_bowl(user, dealt, x, loss, gradient);
    *loss = dealt->step == 0 ? 1e-9 : *loss + 1;
    if (dealt->step == 2000)
        easgd_request_stop();
    return 0;
}

START_TEST(a_stop_returns_the_center_whatever_the_first_loss)
{
    bowl shape = bowls[0];
    double x[2] = {0, 0};
    error err = minimise(handle_with("lr=0.1 schedule=constant steps=1e12"), 2, x, lucky_start, &shape);
    assert_failed(err, EASGD_STOPPED, "stopped");
    ck_assert_double_eq_tol(x[0], 3, 0.1);

    x[0] = x[1] = 0;
    err = minimise(handle_with("lr=0.5 schedule=constant steps=1e12 max-time=1e-9 tau=1"), 2, x, lucky_start,
                   &shape);
    ck_assert(err.status == EASGD_OK || err.status == EASGD_STOPPED);
    ck_assert_double_gt(x[0], 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_bowl_is_solved_at_any_scale, 0, COUNT_OF(bowls));
    tcase_add_loop_test(tests, rosenbrocks_valley_is_followed_to_its_end, 0, 2);
    tcase_add_loop_test(tests, the_minimum_is_that_of_all_rows_and_workers, 0, 2);
    tcase_add_test(tests, a_function_without_a_minimum_is_not_called_minimised);
    tcase_add_test(tests, a_stop_returns_the_center_whatever_the_first_loss);
}
