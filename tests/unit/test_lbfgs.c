/* L-BFGS on functions whose minimum is known. */
#include "optim/lbfgs.h"
#include "support/harness.h"
#include <math.h>

enum { MOST_EVALUATIONS = 200 };

typedef double function(const double *x, double *gradient);

/* All have their least value at (1, 1). */
static double rosenbrock(const double *x, double *gradient)
{
    double valley = x[1] - x[0] * x[0];
    gradient[0] = 2 * (x[0] - 1) - 400 * x[0] * valley;
    gradient[1] = 200 * valley;
    return (x[0] - 1) * (x[0] - 1) + 100 * valley * valley;
}

static double ill_conditioned(const double *x, double *gradient)
{
    gradient[0] = x[0] - 1;
    gradient[1] = 1e6 * (x[1] - 1);
    return (gradient[0] * (x[0] - 1) + gradient[1] * (x[1] - 1)) / 2;
}

/* Not finite where the first trial lands. */
static double barrier(const double *x, double *gradient)
{
    gradient[0] = 1 - 1 / x[0];
    gradient[1] = 1 - 1 / x[1];
    return x[0] - log(x[0]) + x[1] - log(x[1]);
}

static double wrong_gradient(const double *x, double *gradient) { return -rosenbrock(x, gradient); }

/* Asserts that the best value never rises. x is the start, and gets the best point. */
static lbfgs_state minimise(function *f, double x[2])
{
    lbfgs_config config = {
        .n = 2, .first_step = 10, .tolerance = 1e-12, .floor = 1, .ceiling = INFINITY, .rounding = 1e-15};
    error err = {0};
    lbfgs *solver = lbfgs_create(&config, x, &err);
    assert_ok(err);
    lbfgs_state state = LBFGS_SEARCHING;
    double gradient[2], best = INFINITY;
    for (int i = 0; i < MOST_EVALUATIONS && state == LBFGS_SEARCHING; i++) {
        state = lbfgs_advance(solver, f(lbfgs_trial(solver), gradient), gradient);
        ck_assert_double_le(lbfgs_best(solver).value, best + 1e-12);
        best = lbfgs_best(solver).value;
    }
    x[0] = lbfgs_best(solver).x[0];
    x[1] = lbfgs_best(solver).x[1];
    lbfgs_free(solver);
    return state;
}

START_TEST(it_finds_the_minimum)
{
    function *const functions[] = {rosenbrock, ill_conditioned, barrier};
    double x[2] = {3, 2};
    ck_assert_int_eq(minimise(functions[_i], x), LBFGS_CONVERGED);
    ck_assert_double_lt(hypot(x[0] - 1, x[1] - 1), 1e-4);
}
END_TEST

START_TEST(a_gradient_that_is_not_the_values_stalls_it)
{
    ck_assert_int_eq(minimise(wrong_gradient, (double[]){3, 2}), LBFGS_STALLED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_finds_the_minimum, 0, 3);
    tcase_add_test(tests, a_gradient_that_is_not_the_values_stalls_it);
}
