/* Successive halving, against losses given by a formula, and the samples of a space. */
#include "search/halving.h"
#include "search/space.h"
#include "support/harness.h"
#include <math.h>

typedef struct halving_outcome {
    double work;
    size_t winner, trials;
} halving_outcome;

/* A higher number is better. Those above `last_stable` diverge in full, and those up to `last_exact` have no
 * short form. */
static halving_outcome run_halving(halving rules, size_t last_stable, size_t last_exact)
{
    error err = {0};
    series trials = trial_series();
    halving_outcome found = {0};
    trial_round round;
    do {
        halving_next(&rules, &trials, trials.count, &round);
        for (const trial_spec *spec = round.specs; spec < round.specs + round.count; spec++) {
            double share = spec->combination <= last_exact ? 1 : 1.0 / spec->divisor;
            bool diverges = share == 1 && spec->combination > last_stable;
            double row[TRIAL_WIDTH] = {[TRIAL_COMBINATION] = (double)spec->combination,
                                       [TRIAL_SHARE] = share,
                                       [TRIAL_LOSS] =
                                           diverges ? NAN : 1 / (share * (double)spec->combination)};
            series_append(&trials, row, &err);
            found.work += share;
            if (share == 1 && !diverges && spec->combination > found.winner)
                found.winner = spec->combination;
        }
        ck_assert_uint_le(trials.count, 3 * rules.combinations);
    } while (round.count > 0);
    assert_ok(err);
    found.trials = trials.count;
    series_free(&trials);
    return found;
}

START_TEST(the_best_wins_for_the_announced_work_and_never_more_than_the_grid)
{
    for (size_t count = 1; count <= MOST_COMBINATIONS; count += 1 + count / 40) {
        halving rules = {count, _i};
        halving_outcome found = run_halving(rules, count, 0);
        ck_assert_uint_eq(found.winner, count);
        ck_assert_double_eq_tol(found.work, halving_usual_work(&rules), 1e-9);
        ck_assert(rules.exhaustive ? found.work == (double)count : found.work <= (double)count);
    }
}
END_TEST

START_TEST(finalists_that_diverge_are_replaced)
{
    ck_assert_uint_eq(run_halving((halving){27, false}, 13, 0).winner, 13);
    ck_assert_uint_eq(run_halving((halving){27, false}, 0, 0).trials, 27 + 9 + 27);
}
END_TEST

START_TEST(a_trial_with_no_short_form_runs_once_and_takes_no_place)
{
    ck_assert_uint_eq(run_halving((halving){27, false}, 27, 27).trials, 27);
    ck_assert_uint_eq(run_halving((halving){27, false}, 27, 15).trials, 27 + 4 + 3);
}
END_TEST

START_TEST(a_sample_repeats_no_combination)
{
    error err = {0};
    settings s;
    space drawn = {0};
    settings_start(&s, FOR_SEARCH);
    settings_set(&s, "vary", "batch=1:4", &err);
    settings_set(&s, "vary", "activation=relu,gelu,tanh", &err);
    CHOOSE(&s, trials, _i);
    space_read(&s, &drawn, &err);
    assert_ok(err);
    ck_assert_uint_eq(json_array_size(drawn.combinations), _i < 12 ? (size_t)_i : 12);
    for (size_t i = 0; i < json_array_size(drawn.combinations); i++)
        for (size_t k = 0; k < i; k++)
            ck_assert(
                !json_equal(json_array_get(drawn.combinations, i), json_array_get(drawn.combinations, k)));
    space_free(&drawn);
    settings_free(&s);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_best_wins_for_the_announced_work_and_never_more_than_the_grid, 0, 2);
    tcase_add_test(tests, finalists_that_diverge_are_replaced);
    tcase_add_test(tests, a_trial_with_no_short_form_runs_once_and_takes_no_place);
    tcase_add_loop_test(tests, a_sample_repeats_no_combination, 1, 14);
}
