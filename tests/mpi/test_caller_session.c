/* A caller's own loop, its state in checkpoints, bounds, validation and results.
 * Ranks: 1 3 */
#include "base/memory.h"
#include "support/minimise.h"
#include <math.h>

enum { ROWS = 60 };

static error ending(easgd *handle)
{
    error result = {.status = easgd_end(handle)};
    snprintf(result.message, sizeof result.message, "%s", easgd_message(handle));
    easgd_destroy(handle);
    return result;
}

/* Momentum on (x - 3)^2 / 2, under noise that depends on the rows alone. */
static double momentum_step(const easgd_step *step, double *x, double *velocity)
{
    double gap = *x - 3;
    *velocity = 0.9 * *velocity + gap + 0.01 * ((double)step->rows[0] - ROWS / 2.0) / ROWS;
    *x -= 0.02 * *velocity;
    return gap * gap / 2;
}

START_TEST(own_optimizer_sees_each_row_once_and_brings_buffers_to_the_center)
{
    float x[2] = {0, 1}; /* a parameter, and a running mean that no gradient touches */
    int64_t seen[ROWS] = {0};
    easgd *handle = handle_with("rows=%d batch=4 epochs=40", ROWS);
    ck_assert_int_eq(easgd_begin(handle, EASGD_FLOAT32, 2, x, EASGD_OWN_OPTIMIZER), EASGD_OK);
    for (const easgd_step *step; (step = easgd_next(handle));) {
        ck_assert(step->learning_rate == 1 && step->fraction >= 0 && step->fraction < 1);
        for (size_t i = 0; i < step->count; i++)
            seen[step->rows[i]]++;
        x[0] -= 0.2F * (x[0] - 3);
        x[1] += 0.1F * (7 - x[1]);
        easgd_exchange(handle, (x[0] - 3) * (x[0] - 3));
    }
    ck_assert_int_eq(easgd_end(handle), EASGD_OK);
    const easgd_result *result = easgd_last_result(handle);
    ck_assert_str_eq(result->status, "finished");
    ck_assert(result->epochs == 40 && result->workers == test_workers() && isnan(result->validation_loss));
    easgd_destroy(handle);
    comm_reduce(test_world(), REDUCE_SUM, ELEMENT_I64, seen, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        ck_assert_int_eq(seen[i], 40);
    ck_assert_double_eq_tol(x[0], 3, 1e-2);
    ck_assert_double_eq_tol(x[1], 7, 1e-2);
}
END_TEST

static int exact_bowl(void *user, const easgd_batch *batch, const double *x, double *loss, double *gradient)
{
    (void)user, (void)batch;
    *gradient = *x - 3;
    *loss = *gradient * *gradient / 2;
    return 0;
}

START_TEST(a_session_with_the_built_in_optimizer_takes_the_steps_of_minimize)
{
    const char *options = "optimizer=adam lr=0.01 steps=100 deterministic=true";
    double x = 0, expected = 0, loss, gradient;
    error err = minimise(handle_with("%s", options), 1, &expected, exact_bowl, NULL);
    assert_ok(err);
    easgd *handle = handle_with("%s", options);
    easgd_begin(handle, EASGD_FLOAT64, 1, &x, EASGD_BUILT_IN_OPTIMIZER);
    while (easgd_next(handle)) {
        exact_bowl(NULL, NULL, &x, &loss, &gradient);
        easgd_apply(handle, loss, &gradient);
    }
    err = ending(handle);
    assert_ok(err);
    ck_assert(x == expected && x > 0.1);
}
END_TEST

static int save_velocity(void *user, const void **state, size_t *bytes)
{
    *state = user;
    *bytes = sizeof(double);
    return 0;
}

static int restore_velocity(void *user, const void *state, size_t bytes)
{
    memcpy(user, state, sizeof(double));
    return bytes != sizeof(double);
}

/* Asks for a stop at that step of a worker, if it is not negative. */
static error run_momentum(const char *path, bool by_callbacks, int64_t stop_at, double *x)
{
    double velocity = 0;
    easgd *handle = handle_with(
        "rows=%d batch=2 epochs=4 deterministic=true eval-every=8 tau=2 resume=true out=%s", ROWS, path);
    if (by_callbacks)
        easgd_set_state(handle, save_velocity, restore_velocity, &velocity);
    else
        easgd_register_state(handle, &velocity, sizeof velocity);
    *x = 0;
    easgd_begin(handle, EASGD_FLOAT64, 1, x, EASGD_OWN_OPTIMIZER);
    for (const easgd_step *step; (step = easgd_next(handle));) {
        if (step->step == stop_at)
            easgd_request_stop();
        easgd_exchange(handle, momentum_step(step, x, &velocity));
    }
    return ending(handle);
}

START_TEST(a_resumed_run_has_the_callers_state_and_ends_on_the_same_bits)
{
    double whole, resumed;
    const char *path = test_path(_i ? "callbacks.h5" : "registered.h5");
    error err = run_momentum(test_path(_i ? "whole1.h5" : "whole0.h5"), _i, -1, &whole);
    assert_ok(err);
    err = run_momentum(path, _i, 10, &resumed);
    assert_failed(err, EASGD_STOPPED, "saved");
    ck_assert(resumed != whole);
    err = run_momentum(path, _i, -1, &resumed);
    assert_ok(err);
    ck_assert(resumed == whole);
}
END_TEST

enum { FAILS, LEAVES, SKIPS, APPLIES, GIVES_NAN, FAILS_AFTERWARDS, MISDEEDS };

START_TEST(what_one_worker_does_wrong_ends_every_rank_with_one_message)
{
    static const struct {
        easgd_status status;
        const char *words;
    } outcomes[MISDEEDS] = {{EASGD_ERR_CALLBACK, "out of tape"},      {EASGD_STOPPED, "before its last step"},
                            {EASGD_ERR_INPUT, "was not completed"},   {EASGD_ERR_INPUT, "easgd_apply is for"},
                            {EASGD_ERR_DIVERGED, "your optimizer's"}, {EASGD_ERR_CALLBACK, "too late"}};
    int misdeed = _i % MISDEEDS;
    double x = 0, velocity = 0;
    bool culprit = test_world()->rank == test_world()->size - 1;
    easgd *handle =
        handle_with("rows=%d batch=1 epochs=1e9 %s %s", ROWS, _i < MISDEEDS ? "" : "method=local tau=3",
                    misdeed == FAILS_AFTERWARDS ? "max-time=0.01" : "");
    easgd_begin(handle, EASGD_FLOAT64, 1, &x, EASGD_OWN_OPTIMIZER);
    for (const easgd_step *step; (step = easgd_next(handle));) {
        double loss = momentum_step(step, &x, &velocity);
        int now = culprit && step->step == 200 ? misdeed : MISDEEDS;
        if (now == FAILS)
            easgd_fail(handle, "out of tape");
        if (now == FAILS || now == LEAVES)
            break;
        if (now == APPLIES)
            easgd_apply(handle, loss, &velocity);
        else if (now != SKIPS)
            easgd_exchange(handle, now == GIVES_NAN ? NAN : loss);
    }
    if (culprit && misdeed == FAILS_AFTERWARDS)
        easgd_fail(handle, "too late");
    error err = ending(handle);
    assert_failed(err, outcomes[misdeed].status, outcomes[misdeed].words);
    ck_assert(isfinite(x) && comm_all_same(test_world(), &x, sizeof x));
    if (misdeed == LEAVES) /* the steps so far are not lost */
        ck_assert_double_eq_tol(x, 3, 0.5);
}
END_TEST

START_TEST(calls_out_of_turn_and_closed_handles_are_refused)
{
    double x = 0;
    easgd *handle = handle_with("steps=5 l2=1");
    ck_assert(!easgd_next(handle) && strstr(easgd_message(handle), "needs a session"));
    ck_assert_int_eq(easgd_begin(handle, EASGD_UINT8, 1, &x, EASGD_OWN_OPTIMIZER), EASGD_ERR_INPUT);
    ck_assert_int_eq(easgd_train(handle, NULL, NULL), EASGD_ERR_INPUT);
    ck_assert(strstr(easgd_message(handle), "needs a handle for EASGD_TRAIN"));
    ck_assert_int_eq(easgd_set_bounds(handle, 1, &(double){1}, &(double){0}), EASGD_ERR_INPUT);
    ck_assert_int_eq(easgd_set_bounds(handle, 1, &(double){NAN}, NULL), EASGD_ERR_INPUT);
    ck_assert_int_eq(easgd_set_bounds(handle, 2, (double[]){0, 0}, NULL), EASGD_OK);
    ck_assert_int_eq(easgd_minimize(handle, 1, &x, exact_bowl, NULL), EASGD_ERR_INPUT);
    ck_assert(strstr(easgd_message(handle), "bounds for 2 parameters") && !easgd_last_result(handle));
    int root_rank = test_world()->rank;
    ck_assert(easgd_broadcast(handle, 0, &root_rank, sizeof root_rank) == EASGD_OK && root_rank == 0);
    easgd_begin(handle, EASGD_FLOAT64, 1, &x, EASGD_OWN_OPTIMIZER);
    error err = ending(handle);
    assert_failed(err, EASGD_ERR_INPUT, "l2 is for the built-in optimizer");
    ck_assert_int_eq(easgd_minimize(handle, 1, &x, exact_bowl, NULL), EASGD_ERR_INPUT);
    ck_assert_int_eq(easgd_set(handle, "lr", "1"), EASGD_ERR_INPUT);
    ck_assert_str_eq(easgd_message(handle), "the handle has been destroyed");
    easgd_destroy(handle);
}
END_TEST

enum { CHAIN = 30 };

/* A chain of springs under a load: strongly coupled, so that clipping the free optimum is far from right. */
static int loaded_chain(void *strayed, const easgd_batch *batch, const double *x, double *loss,
                        double *gradient)
{
    (void)batch;
    *loss = 0;
    for (size_t i = 0; i < CHAIN; i++) {
        double left = i > 0 ? x[i - 1] : 0, right = i + 1 < CHAIN ? x[i + 1] : 0,
               load = 0.2 * sin(0.3 * (double)i);
        gradient[i] = 2 * x[i] - left - right - load;
        *loss += x[i] * (x[i] - left - load);
        *(bool *)strayed |= x[i] < -0.5 || x[i] > 1;
    }
    return 0;
}

START_TEST(a_bounded_minimum_meets_the_conditions_of_optimality)
{
    double x[CHAIN], lower[CHAIN], upper[CHAIN], gradient[CHAIN], loss;
    bool strayed = false;
    for (size_t i = 0; i < CHAIN; i++) {
        x[i] = 5;
        lower[i] = -0.5;
        upper[i] = 1;
    }
    easgd *handle = handle_with("%s", _i ? "steps=100 refine=yes" : "lr=0.3 steps=4000");
    easgd_set_bounds(handle, CHAIN, lower, upper);
    error err = minimise(handle, CHAIN, x, loaded_chain, &strayed);
    assert_ok(err);
    loaded_chain(&strayed, NULL, x, &loss, gradient);
    int at_lower = 0, at_upper = 0;
    for (size_t i = 0; i < CHAIN; i++) {
        ck_assert_double_eq_tol(fmin(fmax(x[i] - gradient[i], -0.5), 1), x[i], _i ? 1e-5 : 2e-3);
        at_lower += x[i] < -0.499;
        at_upper += x[i] > 0.999;
    }
    ck_assert(!strayed && at_lower > 0 && at_upper > 0);
}
END_TEST

/* Best at 1, which the run passes on its way to 3. */
static int validate_near_one(void *calls, size_t n, const void *center, double *loss, double *accuracy)
{
    (void)n;
    *loss = fabs(*(const double *)center - 1);
    *accuracy = 0.5;
    return ++*(int *)calls == 0;
}

START_TEST(patience_keeps_the_center_that_validated_best)
{
    double x = 0;
    int calls = 0;
    const char *path = test_path("validated.h5");
    easgd *handle =
        handle_with("lr=0.002 schedule=constant rows=100 batch=1 epochs=100 eval-every=10 patience=2 "
                    "deterministic=true out=%s",
                    path);
    easgd_set_validation(handle, validate_near_one, &calls);
    ck_assert_int_eq(easgd_minimize(handle, 1, &x, exact_bowl, NULL), EASGD_OK);
    const easgd_result *result = easgd_last_result(handle);
    ck_assert_str_eq(result->reason, "patience");
    ck_assert_double_eq_tol(x, 1, 0.05);
    ck_assert(result->validation_loss == fabs(x - 1) && result->validation_accuracy == 0.5);
    ck_assert((calls > 0) == (test_world()->rank == 0));
    size_t count;
    free(run_column(path, "/center/validation_loss", &count));
    ck_assert_uint_gt(count, 10);
    calls = -1;
    easgd_set(handle, "force", "true");
    error err = minimise(handle, 1, &x, exact_bowl, NULL);
    assert_failed(err, EASGD_ERR_CALLBACK, "the validation callback returned 1");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, own_optimizer_sees_each_row_once_and_brings_buffers_to_the_center);
    tcase_add_test(tests, a_session_with_the_built_in_optimizer_takes_the_steps_of_minimize);
    tcase_add_loop_test(tests, a_resumed_run_has_the_callers_state_and_ends_on_the_same_bits, 0, 2);
    tcase_add_loop_test(tests, what_one_worker_does_wrong_ends_every_rank_with_one_message, 0, 2 * MISDEEDS);
    tcase_add_test(tests, calls_out_of_turn_and_closed_handles_are_refused);
    tcase_add_loop_test(tests, a_bounded_minimum_meets_the_conditions_of_optimality, 0, 2);
    tcase_add_test(tests, patience_keeps_the_center_that_validated_best);
}
