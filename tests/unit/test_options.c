/* The option table, values as people type them, and configs. */
#include "base/file.h"
#include "base/memory.h"
#include "options/config.h"
#include "options/value.h"
#include "support/harness.h"

START_TEST(every_row_is_complete_and_its_preset_is_valid)
{
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char name[OPTION_CHOICE_SIZE];
        field_TEXT field = "";
        error err = {0};
        ck_assert_msg(row->help && row->commands && (row->value != NULL) == (row->kind != OPTION_FLAG), "%s",
                      row->field);
        if (row->preset)
            value_parse(row, row->preset, field, &err);
        for (int command = 1; command < FOR_ALL; command <<= 1)
            if (row->commands & command)
                ck_assert_ptr_eq(option_find(command, option_name(row, name), &err), row);
        assert_ok(err);
    }
}
END_TEST

static const char *const refusals[][3] = {
    {"epoch", "3", "did you mean 'epochs'"},
    {"learning_rate", "1", "did you mean 'lr'"},
    {"shards", "3", "does not apply"},
    {"lr", "0", "above 0"},
    {"lr", "0,1", "decimal point"},
    {"lr", "nan", "a number"},
    {"batch", "2.5", "a whole number"},
    {"steps", "99999999999999999999", "a whole number"},
    {"holdout", "1", "below 1"},
    {"hidden", "256,,3", "commas"},
    {"hidden", "256,0", "at least 1"},
    {"optimizer", "ada", "one of sgd|"},
    {"force", "maybe", "true or false"},
    {"out", "", "bytes long"},
};

START_TEST(a_bad_option_is_refused_by_name)
{
    settings s;
    error err = {0};
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, refusals[_i][0], refusals[_i][1], &err);
    assert_failed(err, EASGD_ERR_INPUT, refusals[_i][2]);
}
END_TEST

static error read_text(settings *s, const char *text)
{
    error err = {0};
    file_replace(test_path("config.yaml"), text, strlen(text), &err);
    config_read(s, test_path("config.yaml"), &err);
    return err;
}

START_TEST(flags_override_a_config_whose_paths_are_its_own)
{
    settings s;
    error err = {0};
    settings_start(&s, FOR_TRAIN);
    settings_set(&s, "lr", "0.5", &err);
    settings_set(&s, "validate", "mine.h5", &err);
    err = read_text(
        &s, "\xef\xbb\xbf---\r\n# a note\r\nlr: 1e-3\r\nhidden: [256, 128]\r\nmax_time: 60\r\nsteps: 1e6\r\n"
            "optimizer: Adam\r\nvalidate: [a, b]\r\ndata:\r\n  - shards\r\n  - /abs\r\nbatch: "
            "auto\r\nclip: null\r\nforce: yes\r\n");
    assert_ok(err);
    ck_assert(s.lr == 0.5 && s.max_time == 60 && s.steps == 1000000 && s.force && !s.has.batch &&
              !s.has.clip);
    ck_assert(s.hidden.count == 2 && s.hidden.items[1] == 128 && s.validate.count == 1 && s.data.count == 2);
    ck_assert_str_eq(s.optimizer, "adam");
    ck_assert_str_eq(s.data.items[0], test_path("shards"));
    ck_assert_str_eq(s.data.items[1], "/abs");
    settings_free(&s);
}
END_TEST

static const char *const bad_configs[][2] = {
    {"lr: 0.1\nepoch: 3\n", "config.yaml:2: unknown option 'epoch'"},
    {"lr: 0.1\nlr: 0.2\n", ":2: lr is given twice"},
    {"optimizer:\n  name: adam\n", "no nesting"},
    {"hidden: [[[[[[[[", "no nesting"},
    {"target:\nlr: 1\n", ":1: target has no value"},
    {"lr = 0.1\n", "option: value"},
    {"l2: 0\nlr:0.1\nbatch: 3\n", ":2: expected lines of the form"},
    {"lr: 0.1\n\tbatch: 3\n", ":2: not valid YAML"},
    {"target: caf\xe9\n", "not UTF-8"},
};

START_TEST(a_bad_config_is_refused_at_its_line)
{
    settings s;
    settings_start(&s, FOR_TRAIN);
    error err = read_text(&s, bad_configs[_i][0]);
    assert_failed(err, EASGD_ERR_INPUT, bad_configs[_i][1]);
    settings_free(&s);
}
END_TEST

START_TEST(a_written_config_reads_back_the_same)
{
    const char *options[][2] = {
        {"lr", "0.30000000000000004"},         {"hidden", "3,4"},    {"seed", "8999999999999999999"},
        {"target", "a: \"b\" #\xc3\xa9\n- c"}, {"validate", "/x y"}, {"deterministic", "on"}};
    settings before, after;
    error err = {0};
    temporary_file file;
    settings_start(&before, FOR_TRAIN);
    settings_start(&after, FOR_TRAIN);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        settings_set(&before, options[i][0], options[i][1], &err);
    json_t *written = settings_to_json(&before, true);
    temporary_file_open(&file, test_path("written.yaml"), &err);
    config_write(written, file.stream, &err);
    temporary_file_close(&file, &err);
    config_read(&after, test_path("written.yaml"), &err);
    assert_ok(err);
    json_t *read = settings_to_json(&after, true);
    ck_assert(json_object_size(read) == COUNT_OF(options) && json_equal(read, written));
    ck_assert_int_eq(after.seed, 8999999999999999999);
    json_decref(read);
    json_decref(written);
    settings_free(&before);
    settings_free(&after);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_row_is_complete_and_its_preset_is_valid);
    tcase_add_loop_test(tests, a_bad_option_is_refused_by_name, 0, COUNT_OF(refusals));
    tcase_add_test(tests, flags_override_a_config_whose_paths_are_its_own);
    tcase_add_loop_test(tests, a_bad_config_is_refused_at_its_line, 0, COUNT_OF(bad_configs));
    tcase_add_test(tests, a_written_config_reads_back_the_same);
}
