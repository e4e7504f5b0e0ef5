/* Exchanges are atomic, and fall at their place in a step, on both transports.
 * Ranks: 2 5 */
#include "base/memory.h"
#include "engine/engine.h"
#include "support/minimise.h"
#include <math.h>

/* A constant gradient that differs by worker and by parameter. */
typedef struct slope {
    size_t n;
    double *gradient, *final_x;
    const double *x;
    double steps;
} slope;

static easgd_status measure_slope(void *self, const step_request *request, const void *x, step_result *out,
                                  error *err)
{
    slope *s = self;
    for (size_t i = 0; s->steps == 0 && i < s->n; i++)
        s->gradient[i] = (request->worker + 1) * (double)(1 + i % 7) - 9;
    s->x = x;
    s->steps++;
    out->loss = 0;
    return err->status;
}

static void hand_over_slope(void *self, update *step)
{
    slope *s = self;
    update_range(step, 0, s->n, s->gradient, false);
}

/* Runs while the worker still exists. One that never stepped is still at the start, zero. */
static easgd_status keep_worker_x(void *self, const void *center, json_t *summary, error *err)
{
    (void)center, (void)summary;
    slope *s = self;
    if (s->x)
        memcpy(s->final_x, s->x, s->n * sizeof *s->x);
    return err->status;
}

static bool on_one_host(void)
{
    comm host = comm_split_host(test_world());
    bool one = host.size == test_world()->size;
    comm_free(&host);
    return one;
}

static const char *transport(int index) { return index % 2 || !on_one_host() ? "rma" : "shared"; }

static const struct {
    size_t n;
    const char *steps, *tau, *deterministic;
} conservation_cases[] = {
    {1000, "4000", "1", "false"},
    {100003, "300", "1", "false"}, /* several stripes */
    {1000, "1000", "auto", "false"},
    {1000, "503", "3", "true"},
};

static int stop_after_a_leg(void *user, const easgd_progress *progress)
{
    (void)user;
    return progress->steps > 0;
}

/* With plain SGD, z + sum(x_i) moves by exactly -eta times the sum of all gradients. The run stops so far
 * from its end that no worker can be stale, since a rejoin discards steps. */
START_TEST(exchanges_conserve_the_sum)
{
    const comm *world = test_world();
    size_t n = conservation_cases[_i / 2].n;
    error err = {0};
    slope s = {.n = n, .gradient = allocate(n, 8, &err), .final_x = allocate(n, 8, &err)};
    double *center = allocate(n, 8, &err), worst = 0;
    const char *options[][2] = {{"optimizer", "sgd"},
                                {"lr", "0.01"},
                                {"schedule", "constant"},
                                {"method", "easgd"},
                                {"center", "pull"},
                                {"steps", "1e12"},
                                {"transport", transport(_i)},
                                {"eval-every", conservation_cases[_i / 2].steps},
                                {"tau", conservation_cases[_i / 2].tau},
                                {"deterministic", conservation_cases[_i / 2].deterministic}};
    settings set;
    settings_start(&set, FOR_LIBRARY);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        settings_set(&set, options[i][0], options[i][1], &err);
    objective goal = {.self = &s,
                      .type = ELEMENT_F64,
                      .size = n,
                      .forward_backward = measure_slope,
                      .apply_gradient = hand_over_slope};
    outcome result;
    engine_run(world, &set,
               &(engine_job){.goal = &goal, .monitor = stop_after_a_leg, .conclude = keep_worker_x}, center,
               &result, &err);
    assert_ok(err);

    for (size_t i = 0; i < n; i++)
        s.final_x[i] += 0.01 * s.steps * s.gradient[i];
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, s.final_x, n);
    comm_reduce(world, REDUCE_SUM, ELEMENT_F64, &s.steps, 1);
    for (size_t i = 0; i < n; i++)
        worst = fmax(worst, fabs(center[i] + s.final_x[i]));
    ck_assert_double_eq_tol(s.steps, (double)set.eval_every, test_workers());
    ck_assert_double_gt(fabs(center[0]), 0.1);
    ck_assert_double_lt(worst, 1e-8);
    outcome_free(&result);
    free(center);
    free(s.gradient);
    free(s.final_x);
}
END_TEST

/* Taking turns, the workers follow the published step: the gradient is from before the exchange. */
START_TEST(a_step_measures_then_exchanges_then_updates)
{
    enum { ROUNDS = 7, MOST = 64 };
    int workers = test_workers(), tau = 1 + _i / 2;
    double eta = 0.3, alpha = 0.4, z = 1, x[MOST], center = 1;
    for (int w = 0; w < MOST; w++)
        x[w] = 1;
    for (int t = 0; t < ROUNDS; t++)
        for (int w = 0; w < workers; w++) {
            double gradient = x[w], pull = t % tau == 0 ? alpha * (x[w] - z) : 0;
            x[w] -= pull + eta * gradient;
            z += pull;
        }
    error err =
        minimise(handle_with("method=easgd optimizer=sgd schedule=constant lr=0.3 alpha=0.4 deterministic=1 "
                             "tau=%d steps=%d transport=%s",
                             tau, ROUNDS * workers, transport(_i)),
                 1, &center, noisy_bowl, NULL);
    assert_ok(err);
    ck_assert_double_eq_tol(center, z, 1e-14);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, exchanges_conserve_the_sum, 0, 2 * COUNT_OF(conservation_cases));
    tcase_add_loop_test(tests, a_step_measures_then_exchanges_then_updates, 0, 6);
}
