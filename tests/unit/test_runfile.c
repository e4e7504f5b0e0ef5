/* The runfile on its own: what it saves, what it resumes from, and what it keeps of an earlier output. */
#include "base/clock.h"
#include "base/file.h"
#include "runfile/runfile.h"
#include "support/harness.h"

/* `flag` is resume, force or NULL. */
static runfile *open_run(const char *name, const char *flag, settings *s, error *err)
{
    runfile *file = NULL;
    settings_start(s, FOR_TRAIN);
    settings_set(s, "out", test_path(name), err);
    if (flag)
        settings_set(s, flag, "true", err);
    else
        settings_set(s, "lr", "0.25", err);
    runfile_open(test_world(), s, NULL, &file, err);
    return file;
}

static void close_run(runfile *file, settings *s)
{
    runfile_close(file);
    settings_free(s);
}

static archive *run_at(runfile *file, const settings *s, const char *status, int steps, error *err)
{
    json_t *options = settings_to_json(s, false);
    json_t *resume = json_pack("{si si s{si}}", "steps", steps, "parameters", 3, "identity", "rows", 100);
    archive *content = runfile_compose(file, status, NULL, options, resume, NULL, err);
    json_decref(options);
    return content;
}

/* Leaves checkpoints of steps 1 and 2, and then finishes if it is to. */
static void make_run(const char *name, bool finishes)
{
    error err = {0};
    settings s;
    runfile *file = open_run(name, NULL, &s, &err);
    runfile_begin(file, 0, 0, 24);
    for (int steps = 1; steps <= 2; steps++)
        runfile_write(file, run_at(file, &s, "stopped", steps, &err), true, clock_seconds(), &err);
    runfile_wait(file, &err);
    if (finishes)
        runfile_finish(file, run_at(file, &s, "finished", 3, &err), RESULT_COMPLETE, &err);
    assert_ok(err);
    close_run(file, &s);
}

static json_int_t saved_steps(const runfile *file)
{
    json_t *resume = archive_get_attributes(runfile_saved(file), "/resume", &(error){0});
    json_int_t steps = json_integer_value(json_object_get(resume, "steps"));
    json_decref(resume);
    return steps;
}

START_TEST(a_resume_takes_the_last_sound_checkpoint_and_its_settings)
{
    const char *name = _i ? "damaged.h5" : "sound.h5";
    error err = {0};
    settings s;
    make_run(name, false);
    if (_i) {
        FILE *stream = fopen(test_path("damaged.h5.checkpoint"), "ae");
        fputc('x', stream);
        fclose(stream);
    }
    runfile *file = open_run(name, "resume", &s, &err);
    assert_ok(err);
    ck_assert_int_eq(runfile_saved_kind(file), SAVED_STATE);
    ck_assert_int_eq(saved_steps(file), _i ? 1 : 2);
    ck_assert(s.lr == 0.25 && runfile_given(file, "lr") && !runfile_given(file, "batch"));
    close_run(file, &s);
}
END_TEST

START_TEST(other_data_or_another_model_is_refused_by_name)
{
    error err = {0}, data = {0}, model = {0};
    settings s;
    make_run("identity.h5", false);
    runfile *file = open_run("identity.h5", "resume", &s, &err);
    json_t *same = json_pack("{si}", "rows", 100), *other = json_pack("{si}", "rows", 101);
    runfile_check_identity(file, same, 3, &err);
    runfile_check_identity(file, other, 3, &data);
    runfile_check_identity(file, same, 4, &model);
    assert_ok(err);
    assert_failed(data, EASGD_ERR_INPUT, "rows is 101, but the saved run has 100");
    assert_failed(model, EASGD_ERR_INPUT, "the number of parameters is 4, but the saved run has 3");
    json_decref(same);
    json_decref(other);
    close_run(file, &s);
}
END_TEST

START_TEST(a_finished_run_has_no_checkpoints_and_is_not_overwritten_unasked)
{
    error err = {0};
    settings s;
    make_run("finished.h5", true);
    ck_assert(!file_exists(test_path("finished.h5.checkpoint")));
    ck_assert(!file_exists(test_path("finished.h5.checkpoint.previous")));
    ck_assert_ptr_null(open_run("finished.h5", NULL, &s, &err));
    assert_failed(err, EASGD_ERR_INPUT, "--force");
    settings_free(&s);
}
END_TEST

START_TEST(force_keeps_the_old_output_until_the_new_one_is_worth_more)
{
    static const char *const names[][2] = {[RESULT_WORTHLESS] = {"a.h5", "a.h5.replaced"},
                                           [RESULT_PARTIAL] = {"b.h5", "b.h5.replaced"},
                                           [RESULT_COMPLETE] = {"c.h5", "c.h5.replaced"}};
    error err = {0};
    settings s;
    make_run(names[_i][0], true);
    runfile *file = open_run(names[_i][0], "force", &s, &err);
    runfile_begin(file, 0, 0, 24);
    runfile_write(file, run_at(file, &s, "running", 1, &err), false, clock_seconds(), &err);
    runfile_finish(file, run_at(file, &s, "stopped", 2, &err), (job_result)_i, &err);
    close_run(file, &s);
    assert_ok(err);
    ck_assert(archive_has_status(test_path(names[_i][0]), _i == RESULT_WORTHLESS ? "finished" : "stopped"));
    ck_assert(archive_has_status(test_path(names[_i][1]), "finished") == (_i == RESULT_PARTIAL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_resume_takes_the_last_sound_checkpoint_and_its_settings, 0, 2);
    tcase_add_test(tests, other_data_or_another_model_is_refused_by_name);
    tcase_add_test(tests, a_finished_run_has_no_checkpoints_and_is_not_overwritten_unasked);
    tcase_add_loop_test(tests, force_keeps_the_old_output_until_the_new_one_is_worth_more, 0, 3);
}
