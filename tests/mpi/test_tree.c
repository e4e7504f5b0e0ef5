/* The center in two levels, and runs that go on without a worker. It also runs across hosts.
 * Ranks: 3 5 */
#include "base/clock.h"
#include "base/memory.h"
#include "support/minimise.h"
#include <math.h>

enum { SIZE = 150001, PUSHES = 20 };

static double push_of(int worker, size_t i) { return (worker + 1) * sin((double)i) + (double)(i % 5); }

/* A constant gradient for a worker's first steps, and then none, so that all that is on its way can arrive.
 */
static int push_then_rest(void *pushes, const easgd_batch *batch, const double *x, double *loss,
                          double *gradient)
{
    (void)x;
    *loss = 0;
    if (batch->step == 0 || batch->step == PUSHES)
        for (size_t i = 0; i < batch->n; i++)
            gradient[i] = batch->step == 0 ? push_of(batch->worker, i) : 0;
    ((double *)pushes)[batch->worker] += batch->step < PUSHES;
    clock_sleep(2e-3);
    return 0;
}

/* With plain SGD, the center moves by exactly -eta times the sum of all gradients, over the number of
 * workers. */
START_TEST(both_levels_conserve_the_sum_at_any_precision)
{
    static const int bits[] = {32, 4, 8, 2};
    error err = {0};
    double *x = allocate(SIZE, sizeof *x, &err), pushes[64] = {0}, worst = 0;
    easgd *handle = handle_with(
        "lr=0.01 schedule=constant transport=tree tau=1 exchange-bits=%d steps=%d deterministic=%d",
        bits[_i % 4], 200 * test_workers(), _i / 4);
    err = minimise(handle, SIZE, x, push_then_rest, pushes);
    assert_ok(err);
    comm_reduce(test_world(), REDUCE_SUM, ELEMENT_F64, pushes, COUNT_OF(pushes));
    for (size_t i = 0; i < SIZE; i++) {
        for (int w = 0; w < test_workers(); w++)
            x[i] += 0.01 * pushes[w] * push_of(w, i) / test_workers();
        worst = fmax(worst, fabs(x[i]));
    }
    ck_assert_double_gt(pushes[0], 0);
    ck_assert_double_lt(worst, 1e-7);
    free(x);
}
END_TEST

enum { ROWS = 1500 };

typedef struct sleeper {
    int worker;
    double uses[ROWS];
} sleeper;

static int sleep_once(void *user, const easgd_batch *batch, const double *x, double *loss, double *gradient)
{
    sleeper *state = user;
    for (size_t k = 0; k < batch->count; k++)
        state->uses[batch->rows[k]]++;
    clock_sleep(batch->worker == state->worker && batch->step == 30 ? 1 : 1e-3 * batch->workers);
    return noisy_bowl(NULL, batch, x, loss, gradient);
}

/* The first worker is its host's delegate, and the last is not. */
START_TEST(a_silent_worker_is_left_behind_and_rejoins)
{
    comm host = comm_split_host(test_world());
    bool tree = _i / 2 || host.size < test_world()->size;
    comm_free(&host);
    const char *run = test_path("lost.h5");
    sleeper state = {_i % 2 ? test_workers() - 1 : 0, {0}};
    double x = 100;
    easgd *handle =
        handle_with("lr=0.1 rows=%d batch=1 epochs=1 timeout=8 checkpoint-every=0.05 force=1 transport=%s "
                    "out=%s",
                    ROWS, tree ? "tree" : "shared", run);
    error err = minimise(handle, 1, &x, sleep_once, &state);
    assert_ok(err);
    ck_assert_double_lt(fabs(x), 0.01);
    comm_reduce(test_world(), REDUCE_SUM, ELEMENT_F64, state.uses, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        ck_assert_double_ge(state.uses[i], 1);
    size_t count;
    double *lost = run_column(run, "/workers/lost", &count), most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, lost[i]);
    ck_assert_double_ge(most, 1);
    free(lost);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, both_levels_conserve_the_sum_at_any_precision, 0, 6);
    tcase_add_loop_test(tests, a_silent_worker_is_left_behind_and_rejoins, 0, 4);
}
