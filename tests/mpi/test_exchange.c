/* Exchanges are atomic, and fall at their place in a step, on both transports.
 * Ranks: 2 5 */
#include "base/memory.h"
#include "engine/session.h"
#include "support/minimise.h"
#include <math.h>

/* A constant gradient that differs by worker and by parameter. */
typedef struct slope {
    size_t n;
    double *gradient, *final_x;
    const double *x;
    double steps;
} slope;

static void take_slope(slope *s, const step_request *request)
{
    for (size_t i = 0; s->steps == 0 && i < s->n; i++)
        s->gradient[i] = (request->worker + 1) * (double)(1 + i % 7) - 9;
    s->x = request->x;
    s->steps++;
}

static void hand_over_slope(void *self, update *step)
{
    slope *s = self;
    update_range(step, 0, s->n, s->gradient, false);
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

static bool stop_after_a_phase(void *self, const evaluated_center *latest)
{
    (void)self;
    return latest->at.steps > 0;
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
    objective goal = {.self = &s, .type = ELEMENT_F64, .size = n, .apply_gradient = hand_over_slope};
    session *run =
        session_begin(world, &set, &(session_setup){&goal, .monitor = stop_after_a_phase}, center, &err);
    for (const step_request *step; (step = session_next(run, &err));) {
        take_slope(&s, step);
        for (size_t i = 0; _i % 4 == 3 && i < n; i++) /* as a caller with its own optimizer */
            ((double *)step->x)[i] -= step->learning_rate * s.gradient[i];
        (_i % 4 == 3 ? session_exchange : session_step)(run, &(step_result){0}, &err);
    }
    if (s.x) /* a worker that never stepped is still at the start, zero */
        memcpy(s.final_x, s.x, n * sizeof *s.x);
    session_result result;
    session_end(run, &result, &err);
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
    session_result_free(&result);
    free(center);
    free(s.gradient);
    free(s.final_x);
}
END_TEST

/* The last worker leaves its loop: in the middle of a step, or after one. */
START_TEST(an_abort_on_one_rank_ends_all)
{
    error err = {0};
    settings set;
    settings_start(&set, FOR_LIBRARY);
    const char *options[][2] = {{"optimizer", "sgd"},
                                {"lr", "0.01"},
                                {"steps", "1e12"},
                                {"tau", "1"},
                                {"method", _i / 2 ? "local" : "easgd"}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        settings_set(&set, options[i][0], options[i][1], &err);
    double x = 0;
    objective goal = {.type = ELEMENT_F64, .size = 1};
    session_result result;
    session *run = session_begin(test_world(), &set, &(session_setup){.problem = &goal}, &x, &err);
    const step_request *step;
    while ((step = session_next(run, &err)) && (step->worker < step->workers - 1 || step->step < 3))
        session_exchange(run, &(step_result){0}, &err);
    if (step && _i % 2)
        session_exchange(run, &(step_result){0}, &err);
    (step ? session_abort : session_end)(run, &result, &err);
    assert_failed(err, EASGD_ERR_CALLBACK, "aborted");
    ck_assert(result.reason == &stop_error);
    session_result_free(&result);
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
    tcase_add_loop_test(tests, an_abort_on_one_rank_ends_all, 0, 4);
    tcase_add_loop_test(tests, exchanges_conserve_the_sum, 0, 2 * COUNT_OF(conservation_cases));
    tcase_add_loop_test(tests, a_step_measures_then_exchanges_then_updates, 0, 6);
}
