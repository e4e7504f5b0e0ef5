/* The search strategies, against losses given by a formula. */
#include "base/memory.h"
#include "base/random.h"
#include "search/strategy.h"
#include "support/harness.h"
#include <math.h>

/* loss = 1 + curvature log10(lr / best)^2. Short trials see a best rate `shift` times as high. */
typedef struct landscape {
    double best, curvature, shift, diverges_above;
} landscape;

typedef struct finding {
    double lr, loss, work;
    size_t trials;
} finding;

static strategy strategy_for(const char *name, const char *rates, error *err)
{
    settings s;
    strategy rules;
    settings_start(&s, FOR_SEARCH);
    settings_set(&s, "strategy", name, err);
    if (rates)
        settings_set(&s, "rates", rates, err);
    strategy_read(&s, &rules, err);
    settings_free(&s);
    return rules;
}

static void add_trial(const landscape *land, trial_spec order, series *trials, finding *found)
{
    error err = {0};
    bool repeated = false, is_short = order.divisor > 1;
    for (size_t i = 0; i < trials->count; i++) {
        const double *earlier = series_row(trials, i);
        repeated |= earlier[TRIAL_SHORT] == is_short && fabs(earlier[TRIAL_LR] / order.lr - 1) < 1e-6;
    }
    ck_assert(!repeated);
    bool diverged = order.lr > land->diverges_above;
    double distance = log10(order.lr / land->best / (is_short ? land->shift : 1));
    double loss = diverged ? NAN : 1 + land->curvature * distance * distance;
    double row[TRIAL_WIDTH] = {
        [TRIAL_LR] = order.lr, [TRIAL_SHORT] = is_short, [TRIAL_DIVERGED] = diverged, [TRIAL_LOSS] = loss};
    ck_assert_int_eq(series_append(trials, row, &err), EASGD_OK);
    found->work += is_short ? 1.0 / SHORT_DIVISOR : 1;
    if (!is_short && loss < found->loss) {
        found->loss = loss;
        found->lr = order.lr;
    }
}

static finding explore(const char *name, const char *rates, landscape land)
{
    error err = {0};
    strategy rules = strategy_for(name, rates, &err);
    assert_ok(err);
    series trials = trial_series();
    finding found = {.loss = INFINITY};
    trial_round round;
    do {
        strategy_next(&rules, &trials, trials.count, &round);
        for (size_t i = 0; i < round.count; i++)
            add_trial(&land, round.specs[i], &trials, &found);
        ck_assert_uint_lt(trials.count, 200);
    } while (round.count > 0);
    found.trials = trials.count;
    series_free(&trials);
    return found;
}

START_TEST(the_grid_runs_each_of_its_75_rates_once_and_in_full)
{
    finding found = explore("grid", NULL, (landscape){0.013, 1, 1, INFINITY});
    ck_assert_uint_eq(found.trials, 75);
    ck_assert_double_eq(found.work, 75);
    ck_assert_double_eq(found.lr, 0.013);
}
END_TEST

START_TEST(a_gentle_valley_costs_a_tenth_of_the_grid)
{
    random_stream random = random_start(1, "valleys", 0);
    for (int i = 0; i < 200; i++) {
        landscape land = {0.001 * pow(50, random_uniform(&random)), 0.1 * random_uniform(&random) + 0.001,
                          1 + 2 * random_uniform(&random), INFINITY};
        finding found = explore("adaptive", NULL, land);
        ck_assert_double_le(found.work, 7.5);
        ck_assert_double_le(found.loss, 1.01 * explore("grid", NULL, land).loss);
    }
}
END_TEST

START_TEST(any_valley_is_found_however_far_from_the_grid)
{
    static const char *const grids[] = {NULL, "0.03", "1e-4, 10", "0.3,0.1,0.3"};
    random_stream random = random_start(2, "valleys", 0);
    for (size_t i = 0; i < 400; i++) {
        double best = 1e-8 * pow(1e11, random_uniform(&random));
        landscape land = {best, 0.3 + 3 * random_uniform(&random), 0.5 + 5 * random_uniform(&random),
                          8 * best};
        finding found = explore("adaptive", grids[i % COUNT_OF(grids)], land);
        ck_assert_msg(found.loss < 1.02, "rate %g for %g has loss %g", found.lr, best, found.loss);
    }
}
END_TEST

START_TEST(the_search_ends_when_all_diverge_or_nothing_differs)
{
    ck_assert(isinf(explore("adaptive", NULL, (landscape){1, 1, 1, 0}).loss));
    ck_assert_double_lt(explore("adaptive", NULL, (landscape){1, 0, 1, INFINITY}).work, 10);
}
END_TEST

START_TEST(bad_rates_are_refused)
{
    static const char *const bad[] = {"0", "-1", "0.1;0.2", "fast", "nan", "1e9", "0.1,x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        error err = {0};
        strategy_for("grid", bad[i], &err);
        assert_failed(err, EASGD_ERR_INPUT, "--rates");
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_grid_runs_each_of_its_75_rates_once_and_in_full);
    tcase_add_test(tests, a_gentle_valley_costs_a_tenth_of_the_grid);
    tcase_add_test(tests, any_valley_is_found_however_far_from_the_grid);
    tcase_add_test(tests, the_search_ends_when_all_diverge_or_nothing_differs);
    tcase_add_test(tests, bad_rates_are_refused);
}
