/* Where an option's value comes from: flags over a config over a stored run over the preset or a choice. */
#include "base/file.h"
#include "base/memory.h"
#include "options/config.h"
#include "support/harness.h"

/* Each source may be NULL. They are read in the order that the program reads them. */
static error resolve(settings *s, const char *key, const char *flag, const char *config, const char *stored)
{
    error err = {0};
    settings_start(s, FOR_TRAIN);
    if (flag)
        settings_set(s, key, flag, &err);
    if (config) {
        file_replace(test_path("config.yaml"), config, strlen(config), &err);
        config_read(s, test_path("config.yaml"), &err);
    }
    if (stored) {
        json_t *values = json_loads(stored, 0, NULL);
        ck_assert_ptr_nonnull(values);
        settings_inherit(s, values, &err);
        json_decref(values);
    }
    return err;
}

START_TEST(the_strongest_source_wins_and_a_choice_comes_last)
{
    bool flag = _i & 1, config = _i & 2, stored = _i & 4;
    settings s;
    error err = resolve(&s, "steps", flag ? "1" : NULL, config ? "steps: 2\n" : NULL,
                        stored ? "{\"steps\": 3}" : NULL);
    assert_ok(err);
    CHOOSE(&s, steps, 4);
    ck_assert_int_eq(s.steps, flag ? 1 : config ? 2 : stored ? 3 : 4);
    ck_assert(s.given.steps == (flag || config));
    settings_free(&s);
}
END_TEST

START_TEST(a_stored_value_replaces_the_preset_unless_it_was_for_one_invocation)
{
    settings s;
    error err = resolve(&s, NULL, NULL, NULL, "{\"seed\": 7, \"force\": true}");
    assert_ok(err);
    ck_assert(s.seed == 7 && !s.force);
    settings_free(&s);
}
END_TEST

START_TEST(auto_takes_back_a_value_and_leaves_the_choice_open)
{
    settings s;
    error err = resolve(&s, "lr", "0.5", NULL, NULL);
    settings_set(&s, "lr", "auto", &err);
    assert_ok(err);
    ck_assert(!s.has.lr && !s.given.lr);
    CHOOSE(&s, lr, 0.25);
    ck_assert(s.lr == 0.25 && s.has.lr && !s.given.lr);
    settings_set(&s, "seed", "auto", &err);
    assert_failed(err, EASGD_ERR_INPUT, "a whole number");
    settings_free(&s);
}
END_TEST

START_TEST(auto_as_a_flag_overrides_a_config)
{
    settings s;
    error err = resolve(&s, "lr", "auto", "lr: 0.5\n", NULL);
    assert_ok(err);
    ck_assert(!s.has.lr);
    settings_free(&s);
}
END_TEST

static const struct {
    const char *flag, *config, *stored, *refusal;
} widths[] = {
    {"8,4", NULL, "{\"hidden\": [8, 4]}", NULL},
    {"8,4", "hidden: 9\n", "{\"hidden\": [8, 4]}", NULL},
    {"9", NULL, "{\"hidden\": [8, 4]}", "hidden is 9, but the saved run has 8,4"},
    {NULL, "hidden: 9\n", "{\"hidden\": [8, 4]}", "hidden is 9, but the saved run has 8,4"},
    {"9", NULL, "{}", "the saved run has none"},
};

START_TEST(a_binding_option_may_be_repeated_but_not_changed)
{
    settings s;
    error err = resolve(&s, "hidden", widths[_i].flag, widths[_i].config, widths[_i].stored);
    if (widths[_i].refusal)
        assert_failed(err, EASGD_ERR_INPUT, widths[_i].refusal);
    else
        assert_ok(err);
    settings_free(&s);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_strongest_source_wins_and_a_choice_comes_last, 0, 8);
    tcase_add_test(tests, a_stored_value_replaces_the_preset_unless_it_was_for_one_invocation);
    tcase_add_test(tests, auto_takes_back_a_value_and_leaves_the_choice_open);
    tcase_add_test(tests, auto_as_a_flag_overrides_a_config);
    tcase_add_loop_test(tests, a_binding_option_may_be_repeated_but_not_changed, 0, COUNT_OF(widths));
}
