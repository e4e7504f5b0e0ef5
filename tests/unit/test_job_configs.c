/* How the options of solve and search are resolved. */
#include "search/config.h"
#include "solve/config.h"
#include "support/harness.h"
#include <math.h>

START_TEST(a_row_method_gets_its_defaults_and_they_are_stored)
{
    error err = {0};
    settings s;
    solve_config config;
    settings_start(&s, FOR_SOLVE);
    settings_set(&s, "method", "averaged", &err);
    settings_set(&s, "sampling", "cyclic", &err);
    settings_set(&s, "steps", "7", &err);
    solve_config_resolve(&s, &config, &err);
    assert_ok(err);
    ck_assert(config.method == SOLVE_AVERAGED && config.by_rows && config.sampling == SAMPLING_CYCLIC);
    ck_assert(config.block == 1 && config.relaxation == 1 && s.has.block && s.has.relaxation);
    ck_assert(config.steps_given && config.step_limit == 7 && !config.tolerance_given);
    ck_assert(isinf(config.max_time) && !config.start && !config.rhs);
    settings_free(&s);
}
END_TEST

START_TEST(an_option_of_another_method_is_refused)
{
    static const char *const cases[][3] = {{"lsqr", "block", "--method kaczmarz"},
                                           {"kaczmarz", "tau", "--method elastic"}};
    error err = {0};
    settings s;
    solve_config config;
    settings_start(&s, FOR_SOLVE);
    settings_set(&s, "method", cases[_i][0], &err);
    settings_set(&s, cases[_i][1], "2", &err);
    solve_config_resolve(&s, &config, &err);
    assert_failed(err, EASGD_ERR_INPUT, cases[_i][2]);
    settings_free(&s);
}
END_TEST

START_TEST(trials_last_20_epochs_unless_steps_are_given)
{
    error err = {0};
    settings s;
    search_config config;
    settings_start(&s, FOR_SEARCH);
    if (_i)
        settings_set(&s, "steps", "50", &err);
    search_config_resolve(&s, NULL, 1, &config, &err);
    assert_ok(err);
    ck_assert_str_eq(config.options->optimizer, "adam");
    ck_assert(_i ? !config.options->has.epochs : config.options->epochs == 20);
    settings_free(&s);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_row_method_gets_its_defaults_and_they_are_stored);
    tcase_add_loop_test(tests, an_option_of_another_method_is_refused, 0, 2);
    tcase_add_loop_test(tests, trials_last_20_epochs_unless_steps_are_given, 0, 2);
}
